// One pass over a table's rows, compiled for the dtypes of its columns. Each row goes to a sink.

struct Absent {};  // a column that the job lacks
struct Mixed {};  // a column that only `read_row` can read
struct MixedScores {};  // the same, in a job that decides labels from scores

// What a column of each type holds in memory.
template <class T> struct Kind { typedef T Stored; static constexpr bool DECIDED = false, HIGHEST = false; };
template <class S> struct Kind<Cut<S>> { typedef S Stored; static constexpr bool DECIDED = true, HIGHEST = false; };
template <class S> struct Kind<Highest<S>> { typedef S Stored; static constexpr bool DECIDED = true, HIGHEST = true; };
template <class T> constexpr int BYTES = sizeof(typename Kind<T>::Stored);

// These are the columns of a job whose keys lie in windows. Any other job has a Mixed truth.
template <class GroupType, class TruthType, class PredictionType, class WeightType, bool IGNORING>
struct Columns {
  typedef GroupType Group;
  typedef TruthType Truth;
  typedef PredictionType Prediction;
  typedef WeightType Weight;
  static constexpr bool GROUPED = !SAME<Group, Absent>, WEIGHTED = !SAME<Weight, Absent>;
  static constexpr bool IGNORES = IGNORING;
  static constexpr bool TYPED = !SAME<Truth, Mixed> && !SAME<Truth, MixedScores>;
  static constexpr int DECIDED = Kind<Truth>::DECIDED + Kind<Prediction>::DECIDED;  // columns
  static constexpr int WIDEST = larger(larger(BYTES<Group>, BYTES<Weight>), larger(BYTES<Truth>, BYTES<Prediction>));
  static constexpr int NARROWEST = smaller(BYTES<Truth>, BYTES<Prediction>);
  static constexpr bool CROWDED = GROUPED || WEIGHTED || DECIDED > 1 || (DECIDED && BYTES<Prediction> + BYTES<Truth> > 12);
  // A thread loads this many adjacent rows: 16 bytes of each label, unless registers would run out.
  static constexpr int PACK = smaller(smaller(16 / NARROWEST, (CROWDED ? 16 : 32) / WIDEST), DECIDED ? (CROWDED ? 4 : 8) : 16);
  // Where rows cannot be loaded in packs, it has this many single loads in flight.
  static constexpr int SINGLES = CROWDED || WIDEST > (DECIDED ? 4 : 2) ? 2 : DECIDED ? 4 : 8;
};

template <class T> INLINE Source source_of(const Job& job, const Rows& rows, u32 run, int position) {
  Source source = {};
  if constexpr (!SAME<T, Absent>) {
    const Column column = column_of(job, rows, run, position);
    const Decoder& decoder = job.decoders[column.decoder];
    source = {column.address, column.stride, column.class_stride};
    if constexpr (Kind<T>::DECIDED) source.choices = decoder.choices;
    if constexpr (Kind<T>::DECIDED && !Kind<T>::HIGHEST) source.where = decoder.cuts;
  }
  return source;
}

template <class T, int ROWS> INLINE bool suits_packs(const Source& source) {
  const i64 starts = source.address | (Kind<T>::HIGHEST ? source.where : 0);
  return SAME<T, Absent> || (source.stride == BYTES<T> && starts % alignof(Pack<typename Kind<T>::Stored, ROWS>) == 0);
}

template <class T, int ROWS, bool ADJACENT>
INLINE Pack<T, ROWS> load(const Source& source, i64 row, i64 step) {
  if constexpr (SAME<T, Absent>) return {};
  else if constexpr (Kind<T>::DECIDED) return decide<ROWS, ADJACENT>(T{}, source, row, step);
  else return load_values<T, ROWS, ADJACENT>(source.address, source.stride, row, step);
}

template <class T> INLINE Pack<T, 1> load_together(const Source& source, i64 row, u32 lanes) {
  if constexpr (Kind<T>::HIGHEST) return {{decide_together(T{}, source, row, lanes)}};
  else return load<T, 1, false>(source, row, 0);
}

// Bring a constant into the range of narrow keys, without letting it equal one that it did not.
INLINE i32 like(i32, i64 key) { return (i32)larger(smaller(key, 1ll << 30), -(1ll << 30)); }
INLINE i64 like(i64, i64 key) { return key; }

// A key outside the window gives a number that is at least the span.
constexpr u32 NO_CODE = ~0u;
INLINE u32 code_in(const Encoding& window, i32 key) { return (u32)key - (u32)like(key, window.low); }
INLINE u32 code_in(const Encoding& window, i64 key) {
  return (u32)smaller<u64>((u64)key - (u64)window.low, NO_CODE);
}

template <class T> INLINE bool is_nan(T value) {
  if constexpr (SAME<T, Half> || SAME<T, Single> || SAME<T, double>) return key_of(value) == MISSING;
  else if constexpr (Kind<T>::DECIDED) return value.position == NO_POSITION;
  else return false;
}

// A thread's loads from every column, for a few rows.
template <class C, int ROWS>
struct Values {
  Pack<typename C::Group, ROWS> groups;
  Pack<typename C::Truth, ROWS> truths;
  Pack<typename C::Prediction, ROWS> predictions;
  Pack<typename C::Weight, ROWS> weights;

  INLINE bool is_dropped(const Job& job, int i) const {
    const auto key = key_of(truths.item[i]);
    const bool has_gap = is_nan(groups.item[i]) || is_nan(truths.item[i]) || is_nan(predictions.item[i]);
    return (C::IGNORES && key == like(key, job.encodings[C::GROUPED].ignored)) || (has_gap && job.omit);
  }

  // Return the higher class code, or NO_CODE if something else is amiss.
  INLINE u32 decode(const Job& job, int i, Row& row) const {
    const Encoding &grouping = job.encodings[0], &classes = job.encodings[C::GROUPED];
    row = {0, code_in(classes, key_of(truths.item[i])), code_in(classes, key_of(predictions.item[i])), 1};
    bool is_usual = true;
    if constexpr (C::GROUPED) {
      row.group = code_in(grouping, key_of(groups.item[i]));
      is_usual = (u32)row.group < (u32)grouping.span;
    }
    if constexpr (C::WEIGHTED) {
      row.weight = as_double(weights.item[i]);
      is_usual &= is_valid(row.weight);
      row.weight = with_trace(row.weight);
    }
    return is_usual ? larger(row.truth, row.prediction) : NO_CODE;
  }
};

struct Run { Source group, truth, prediction, weight; };

// Take a few rows, up to the first bunch that has an unusual one. Return how many were taken.
template <class C, int ROWS, class Sink>
INLINE int take_values(const Job& job, const Values<C, ROWS>& values, i64 first, i64 step, Sink& sink) {
  // One test for a bunch of rows lets the usual case run with no branch. Their codes must all
  // fit in registers.
  constexpr int BUNCH = smaller(ROWS, C::GROUPED || C::WEIGHTED || C::WIDEST > 1 ? 2 : 4);
  UNROLLED for (int start = 0; start < ROWS; start += BUNCH) {
    const auto for_each_row = [&](auto add) {
      UNROLLED for (int i = start; i < start + BUNCH; ++i) {
        Row row;
        values.decode(job, i, row);
        values.is_dropped(job, i) ? sink.drop(first + i * step) : add(first + i * step, row);
      }
    };
    u32 highest = 0;
    UNROLLED for (int i = start; i < start + BUNCH; ++i) {
      Row row;
      highest = larger(highest, values.is_dropped(job, i) ? 0 : values.decode(job, i, row));
    }
    if (highest < sink.quick_span) {
      for_each_row([&](i64 position, const Row& row) { sink.add_quickly(position, row); });
    } else if (highest < (u32)job.encodings[C::GROUPED].span) {
      for_each_row([&](i64 position, const Row& row) { sink.add(position, row); });
    } else {
      return start;
    }
    sink.highest = larger<i32>(sink.highest, highest);
  }
  return ROWS;
}

template <class C, int ROWS, bool ADJACENT, class Sink>
INLINE int take_rows(const Job& job, const Run& run, i64 first, i64 step, Sink& sink) {
  const Values<C, ROWS> values = {
      load<typename C::Group, ROWS, ADJACENT>(run.group, first, step),
      load<typename C::Truth, ROWS, ADJACENT>(run.truth, first, step),
      load<typename C::Prediction, ROWS, ADJACENT>(run.prediction, first, step),
      load<typename C::Weight, ROWS, ADJACENT>(run.weight, first, step)};
  return take_values(job, values, first, step, sink);
}

// Take a row of scores that several threads read together. Return false to one, if it is unusual.
template <class C, class Sink>
INLINE bool take_together(const Job& job, const Run& run, i64 row, u32 lanes, Sink& sink) {
  const Values<C, 1> values = {
      load_together<typename C::Group>(run.group, row, lanes),
      load_together<typename C::Truth>(run.truth, row, lanes),
      load_together<typename C::Prediction>(run.prediction, row, lanes),
      load_together<typename C::Weight>(run.weight, row, lanes)};
  return threadIdx.x & (lanes - 1) || take_values(job, values, row, 0, sink);
}

template <class C> INLINE Run run_of(const Job& job, const Rows& rows, u32 number) {
  return {source_of<typename C::Group>(job, rows, number, 0),
          source_of<typename C::Truth>(job, rows, number, C::GROUPED),
          source_of<typename C::Prediction>(job, rows, number, C::GROUPED + 1),
          source_of<typename C::Weight>(job, rows, number, C::GROUPED + 2)};
}

// Take one thread's share of a run. From its first unusual row on, it reads them one at a time.
template <class C, class Sink>
INLINE void take_run(const Job& job, const Rows& rows, u32 number, u32 member, Sink& sink) {
  const u32 lanes = C::DECIDED ? rows.lanes : 1;
  const i64 team = (u32)rows.team / lanes;
  i64 row = member / lanes;
  int adjacent = 1, taken = 0;
  sink.begin_run(number);
  if constexpr (C::TYPED) {
    const Run run = run_of<C>(job, rows, number);
    if (lanes == 1 && Sink::TAKES_PACKS && suits_packs<typename C::Group, C::PACK>(run.group)
        && suits_packs<typename C::Truth, C::PACK>(run.truth)
        && suits_packs<typename C::Prediction, C::PACK>(run.prediction)
        && suits_packs<typename C::Weight, C::PACK>(run.weight)) {
      adjacent = C::PACK;
      ROLLED for (row *= C::PACK; row + C::PACK <= rows.length; row += team * C::PACK) {
        taken = take_rows<C, C::PACK, true>(job, run, row, 1, sink);
        if (taken < C::PACK) break;
      }
      taken %= C::PACK;
    } else if (lanes == 1) {
      constexpr int SINGLES = C::DECIDED && !Sink::TAKES_PACKS ? 2 : C::SINGLES;  // it has less room
      ROLLED for (; row + (SINGLES - 1) * team < rows.length; row += team * SINGLES) {
        const int singles = take_rows<C, SINGLES, false>(job, run, row, team, sink);
        if (singles == SINGLES) continue;
        row += singles * team;
        break;
      }
    }
  }
  ROLLED for (; row < rows.length; row += team * adjacent, taken = 0) {
    ROLLED for (i64 own = row + taken; own < smaller(row + adjacent, rows.length); ++own) {
      if constexpr (C::DECIDED) {
        if (take_together<C>(job, run_of<C>(job, rows, number), own, lanes, sink)) continue;
      }
      const Row decoded = read_row<C::DECIDED || SAME<typename C::Truth, MixedScores>>(job, rows, number, own);
      if (decoded.group < 0) {
        sink.drop(own);
      } else {
        sink.highest = larger<i32>(sink.highest, larger(decoded.truth, decoded.prediction));
        sink.add(own, decoded);
      }
    }
  }
}

// The threads along the grid's x axis form teams, which take the table's runs in turn.
template <class C, class Sink>
INLINE void take_table(const Job& job, const Rows& rows, u32 table, Sink& sink) {
  const u32 teams = (u32)item_stride() / (u32)rows.team, own_team = (u32)first_item() / (u32)rows.team;
  if (own_team >= teams) return;
  ROLLED for (u32 run = own_team; run < rows.runs_per_table; run += teams) {
    take_run<C>(job, rows, table * rows.runs_per_table + run, (u32)first_item() % (u32)rows.team, sink);
  }
}

// Add this block's report, at the start of its shared memory, to the whole grid's. The last block
// to do so copies that to any outbox, and gets true: all that the other blocks wrote is then visible.
INLINE bool send_report(i32 highest, Report* whole, u64* outbox) {
  Report* own = (Report*)shared_words;
  raise_to(&own->extent, highest + 1);
  __syncthreads();
  ROLLED for (u32 word = threadIdx.x; word < REPORT_WORDS; word += blockDim.x) {
    if (shared_words[word]) atomicMax((u64*)whole + word, shared_words[word]);
  }
  if (!outbox) return false;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) own->finished_blocks = atomicAdd(&whole->finished_blocks, 1ull) + 1;
  __syncthreads();
  if (own->finished_blocks < gridDim.x * gridDim.y) return false;
  __threadfence();
  ROLLED for (u32 word = threadIdx.x; word < REPORT_WORDS; word += blockDim.x) outbox[word] = peek((u64*)whole + word);
  return true;
}
