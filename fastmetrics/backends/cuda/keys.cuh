// From stored values to keys and codes, for any row of any job. protocol.py explains the words.

#define MISSING (-0x7FFFFFFFFFFFFFFFll - 1)
#define IRREGULAR (MISSING + 1)

struct Bool { u8 byte; };
// In the order of DTYPES in jobs.py.
enum Dtype { BOOL, UINT8, INT8, UINT16, INT16, UINT32, INT32, UINT64, INT64, HALF, SINGLE, DOUBLE };

// jobs.py packs these as int64 words. Kernels take a Job and its Rows by value.
struct Decoder { i64 dtype; const i64* lookup; i64 lookup_size, omits; };
struct Encoding { i64 low, span, size, ignored; const i64* listed; i64 closed; };
struct Column { i64 address, stride, decoder; };

struct Job {
  const Decoder* decoders;
  i64 truth, label_columns, weighted, omit;
  i64 groups;  // the combinations of codes in all columns but the last two
  Encoding encodings[MOST_ENCODINGS];
};

struct Rows {
  i64 tables, runs_per_table, length;
  i64 team;  // how many threads share a run
  const Column* uploaded;  // null if the columns of all runs fit below
  Column columns[INLINE_COLUMNS];
};

// Zero means "none yet" throughout, so every field is kept as a maximum or a sum.
struct Report {
  u64 finished_blocks;
  u64 extent;  // one past the highest class code that was counted
  u64 fault;  // the complement of the earliest one's position among all values
  u64 lowest[MOST_ENCODINGS], highest[MOST_ENCODINGS];  // of the keys in rows that lack a code
};
constexpr int REPORT_WORDS = sizeof(Report) / 8;

INLINE const Column* columns_of(const Job& job, const Rows& rows, i64 run) {
  return (rows.uploaded ? rows.uploaded : rows.columns) + run * (job.label_columns + job.weighted);
}

template <class Integer> INLINE double as_double(Integer value) { return (double)value; }
INLINE double as_double(Bool value) { return value.byte != 0; }

// The keys of narrow types stay in 32 bits, where arithmetic is twice as quick.
template <class Integer> INLINE Either<sizeof(Integer) < 4, i32, i64> key_of(Integer value) { return value; }
INLINE i32 key_of(Bool value) { return value.byte != 0; }
INLINE i64 key_of(u64 value) { return (i64)value < 0 ? IRREGULAR : (i64)value; }

INLINE i64 key_of(double value) {
  if (value != value) return MISSING;
  const i64 whole = fabs(value) < 0x1p63 ? (i64)value : 0;
  return (double)whole == value ? whole : IRREGULAR;
}

INLINE i64 key_of(Half value) { return key_of(as_double(value)); }
INLINE i64 key_of(Single value) { return key_of(as_double(value)); }

template <class T> INLINE T value_at(const Column& column, i64 row) {
  return in_global<T>(column.address + row * column.stride);
}

// Read one value, whose dtype is known only now, and convert it.
template <class Result, class Convert>
INLINE Result converted(i64 dtype, const Column& column, i64 row, Convert convert) {
  switch (dtype) {
    case BOOL: return convert(value_at<Bool>(column, row));
    case UINT8: return convert(value_at<u8>(column, row));
    case INT8: return convert(value_at<i8>(column, row));
    case UINT16: return convert(value_at<u16>(column, row));
    case INT16: return convert(value_at<i16>(column, row));
    case UINT32: return convert(value_at<u32>(column, row));
    case INT32: return convert(value_at<i32>(column, row));
    case UINT64: return convert(value_at<u64>(column, row));
    case INT64: return convert(value_at<i64>(column, row));
    case HALF: return convert(value_at<Half>(column, row));
    case SINGLE: return convert(value_at<Single>(column, row));
    default: return convert(value_at<double>(column, row));
  }
}

INLINE i64 key_at(const Decoder& decoder, const Column& column, i64 row) {
  const i64 key = converted<i64>(decoder.dtype, column, row, [](auto value) { return key_of(value); });
  return decoder.lookup ? decoder.lookup[smaller<u64>(key, decoder.lookup_size - 1)] : key;
}

INLINE bool is_ignored(const Encoding& encoding, i64 key) {
  return encoding.size > encoding.span && key == encoding.ignored;
}

// Return the key's code, or -1 if it has none.
INLINE i64 code_of(const Encoding& encoding, i64 key) {
  u64 code = (u64)key - (u64)encoding.low;
  if (encoding.listed) {
    code = 0;
    ROLLED for (u32 left = encoding.span; left > 1; left -= left / 2) {
      if (encoding.listed[code + left / 2] <= key) code += left / 2;
    }
    if (encoding.listed[code] != key) code = encoding.span;
  }
  return code < (u64)encoding.span ? (i64)code : is_ignored(encoding, key) ? encoding.span : -1;
}

INLINE bool is_valid(double weight) { return weight >= 0 && weight <= MAX_WEIGHT; }
INLINE double with_trace(double weight) { return weight > TRACE_WEIGHT ? weight : TRACE_WEIGHT; }

INLINE void raise_to(u64* word, u64 value) {
  if (peek(word) < value) atomicMax(word, value);
}

// Only the last two codes are held apart, as the truth and the prediction. They usually are those.
struct Row { i64 group; u32 truth, prediction; double weight; };
enum State { DROPPED = -1, UNSEEN = -2 };  // in place of a row's group

INLINE Row decode_labels(const Job& job, const Column* columns, i64 row) {
  Row decoded = {0, 0, 0, 1};
  bool has_codes = true;
  ROLLED for (int column = 0; column < job.label_columns; ++column) {
    const Decoder& decoder = job.decoders[columns[column].decoder];
    const Encoding& encoding = job.encodings[smaller<int>(column, job.truth)];
    const i64 key = key_at(decoder, columns[column], row), code = code_of(encoding, key);
    if (decoder.omits && key == MISSING) return {DROPPED};
    if (column == job.truth && is_ignored(encoding, key)) return {DROPPED};
    has_codes &= code >= 0;
    if (column < job.label_columns - 2) decoded.group = decoded.group * encoding.size + larger(code, 0ll);
    decoded.truth = decoded.prediction;
    decoded.prediction = (u32)code;
  }
  if (!has_codes) decoded.group = UNSEEN;
  return decoded;
}

// Read any row, and report what keeps it from being counted.
INLINE Row read_row(const Job& job, const Rows& rows, i64 run, i64 row) {
  const Column* columns = columns_of(job, rows, run);
  Row decoded = decode_labels(job, columns, row);
  if (decoded.group == DROPPED) return decoded;
  Report* report = (Report*)shared_words;
  const i64 position = (run * rows.length + row) * (job.label_columns + job.weighted);
  ROLLED for (int column = 0; decoded.group == UNSEEN && column < job.label_columns; ++column) {
    const int number = smaller<int>(column, job.truth);
    const Encoding& encoding = job.encodings[number];
    const i64 key = key_at(job.decoders[columns[column].decoder], columns[column], row);
    if ((key <= IRREGULAR || encoding.closed) && code_of(encoding, key) < 0) {
      raise_to(&report->fault, ~(u64)(position + column));
    } else if (!is_ignored(encoding, key)) {
      raise_to(&report->lowest[number], ~(u64)(key ^ MISSING));
      raise_to(&report->highest[number], (u64)(key ^ MISSING));
    }
  }
  if (job.weighted) {
    const Column& column = columns[job.label_columns];
    const i64 dtype = job.decoders[column.decoder].dtype;
    const double weight = converted<double>(dtype, column, row, [](auto value) { return as_double(value); });
    if (!is_valid(weight)) raise_to(&report->fault, ~(u64)(position + job.label_columns));
    decoded.weight = with_trace(weight);
  }
  return decoded;
}
