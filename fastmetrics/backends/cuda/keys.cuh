// From stored values to keys and codes, for any row of any job. protocol.py explains the words.

#define MISSING (-0x7FFFFFFFFFFFFFFFll - 1)
#define IRREGULAR (MISSING + 1)

// In the order of DTYPES in jobs.py.
enum Dtype { BOOL, UINT8, INT8, UINT16, INT16, UINT32, INT32, UINT64, INT64, HALF, SINGLE, DOUBLE, BFLOAT };

enum Decides { NOTHING, BY_HIGHEST, BY_CUTS };

// jobs.py packs these as int64 words. Kernels take a Job and its Rows by value.
struct Decoder { i64 dtype; const i64* lookup; i64 lookup_size, omits, decides, cuts, choices; };
struct Encoding { i64 low, span, size, ignored; const i64* listed; i64 closed; };
struct Column { i64 address, stride, decoder, class_stride; };

struct Job {
  const Decoder* decoders;
  i64 truth, label_columns, weighted, omit;
  i64 groups;  // the combinations of codes in all columns but the last two
  Encoding encodings[MOST_ENCODINGS];
};

struct Rows {
  i64 tables, runs_per_table, length;
  i64 team;  // how many threads share a run
  i64 lanes;  // how many of them share a row of scores
  const Column* uploaded;  // null if the runs are described below
  i64 repeats;  // each run here stands for so many, whose addresses lie a step apart
  i64 steps[INLINE_COLUMNS];
  Column columns[INLINE_COLUMNS];
};

// Zero means "none yet" throughout, so every field is kept as a maximum or a sum.
struct Report {
  u64 finished_blocks;
  u64 extent;  // one past the highest class code that was counted
  u64 fault;  // the complement of the earliest one's position among all values
  u64 lowest[MOST_ENCODINGS], highest[MOST_ENCODINGS];  // of the keys in rows that lack a code
  u64 culprits[2];  // the lowest key at fault in the truth, and in a prediction
};
constexpr int REPORT_WORDS = sizeof(Report) / 8;

INLINE Column column_of(const Job& job, const Rows& rows, u32 run, int column) {
  const u32 width = job.label_columns + job.weighted, repeats = rows.repeats;
  if (rows.uploaded) return rows.uploaded[(i64)run * width + column];
  const u32 described = run < repeats ? 0 : run / repeats, entry = described * width + column;
  Column own = rows.columns[entry];
  own.address += (run - described * repeats) * rows.steps[entry];
  return own;
}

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
template <class Score> INLINE i32 key_of(Highest<Score> decision) { return decision.position; }
template <class Score> INLINE i32 key_of(Cut<Score> decision) { return decision.position; }

// Read one value, whose dtype is known only now, and convert it.
template <class Result, class Convert>
INLINE Result converted(i64 dtype, i64 address, Convert convert) {
  switch (dtype) {
    case BOOL: return convert(in_global<Bool>(address));
    case UINT8: return convert(in_global<u8>(address));
    case INT8: return convert(in_global<i8>(address));
    case UINT16: return convert(in_global<u16>(address));
    case INT16: return convert(in_global<i16>(address));
    case UINT32: return convert(in_global<u32>(address));
    case INT32: return convert(in_global<i32>(address));
    case UINT64: return convert(in_global<u64>(address));
    case INT64: return convert(in_global<i64>(address));
    case HALF: return convert(in_global<Half>(address));
    case SINGLE: return convert(in_global<Single>(address));
    default: return convert(in_global<double>(address));
  }
}

// A height is an integer that is ordered as the score is. NaN has the greatest.
constexpr i64 NAN_HEIGHT = ~MISSING;

INLINE i64 height_at(i64 dtype, i64 address) {
  if (dtype < HALF) return converted<i64>(dtype, address, [](auto score) { return (i64)comparable(score); });
  const double score = dtype == BFLOAT ? as_double(in_global<Bfloat>(address))
                                       : converted<double>(dtype, address, [](auto own) { return as_double(own); });
  const i64 size = __double_as_longlong(fabs(score));
  return score != score ? NAN_HEIGHT : score < 0 ? -size : size;
}

INLINE i64 decide_slowly(const Decoder& decoder, i64 address, i64 class_stride) {
  i64 best = height_at(decoder.dtype, address);
  const bool cuts = decoder.decides == BY_CUTS;
  u32 position = 0;
  ROLLED for (u32 other = !cuts; other < (u32)decoder.choices; ++other) {
    // Each cut lies at the start of a word.
    const i64 height = height_at(decoder.dtype, cuts ? decoder.cuts + 8 * other : address + other * class_stride);
    if (cuts) position += best >= height;
    else if (height > best) best = height, position = other;
  }
  return decoder.dtype >= HALF && best == NAN_HEIGHT ? MISSING : position;
}

template <bool DECIDES>
INLINE i64 key_at(const Decoder& decoder, const Column& column, i64 row) {
  const i64 address = column.address + row * column.stride;
  const i64 key = DECIDES && decoder.decides
      ? decide_slowly(decoder, address, column.class_stride)
      : converted<i64>(decoder.dtype, address, [](auto value) { return key_of(value); });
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

template <bool DECIDES>
INLINE Row decode_labels(const Job& job, const Rows& rows, u32 run, i64 row) {
  Row decoded = {0, 0, 0, 1};
  bool has_codes = true;
  ROLLED for (int column = 0; column < job.label_columns; ++column) {
    const Column own = column_of(job, rows, run, column);
    const Decoder& decoder = job.decoders[own.decoder];
    const Encoding& encoding = job.encodings[smaller<int>(column, job.truth)];
    const i64 key = key_at<DECIDES>(decoder, own, row), code = code_of(encoding, key);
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
template <bool DECIDES>
INLINE Row read_row(const Job& job, const Rows& rows, u32 run, i64 row) {
  Row decoded = decode_labels<DECIDES>(job, rows, run, row);
  if (decoded.group == DROPPED) return decoded;
  Report* report = (Report*)shared_words;
  const i64 position = (run * rows.length + row) * (job.label_columns + job.weighted);
  ROLLED for (int column = 0; decoded.group == UNSEEN && column < job.label_columns; ++column) {
    const int number = smaller<int>(column, job.truth);
    const Encoding& encoding = job.encodings[number];
    const Column own = column_of(job, rows, run, column);
    const i64 key = key_at<DECIDES>(job.decoders[own.decoder], own, row);
    if ((key <= IRREGULAR || encoding.closed) && code_of(encoding, key) < 0) {
      raise_to(&report->fault, ~(u64)(position + column));
      raise_to(&report->culprits[column > job.truth], ~(u64)(smaller(key, ~MISSING - 1) ^ MISSING));
    } else if (!is_ignored(encoding, key)) {
      raise_to(&report->lowest[number], ~(u64)(key ^ MISSING));
      raise_to(&report->highest[number], (u64)(key ^ MISSING));
    }
  }
  if (job.weighted) {
    const Column column = column_of(job, rows, run, job.label_columns);
    const i64 dtype = job.decoders[column.decoder].dtype, address = column.address + row * column.stride;
    const double weight = converted<double>(dtype, address, [](auto value) { return as_double(value); });
    if (!is_valid(weight)) raise_to(&report->fault, ~(u64)(position + job.label_columns));
    decoded.weight = with_trace(weight);
  }
  return decoded;
}
