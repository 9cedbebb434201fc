// Count rows into dense tables or margins, in one launch that also sends small results to the host.

enum Layout { DENSE, MARGINS };

// Shared memory holds the report, and then the bins that most rows fall in.
struct Caching {
  i64 corner;  // the cells whose class codes are both below this, in every group
  i64 copies;  // of each such cell, since adding to a shared double takes turns
  i64 border;  // then the margins, or else the hits, of so many classes
};

struct Sum { double total, error; };  // of weights, with the rounding errors made in it

INLINE void add_to(u32* bin, u32 count) { atomicAdd(bin, count); }
INLINE void add_to(u64* bin, u32 count) { atomicAdd(bin, (u64)count); }

INLINE void add_to(Sum* bin, double weight) {
  const double before = atomicAdd(&bin->total, weight), error = weight - ((before + weight) - before);
  if (error != 0) atomicAdd(&bin->error, error);
}

INLINE u32 amount_in(u32 bin) { return bin; }
INLINE double amount_in(Sum bin) { return bin.total + bin.error; }
INLINE void copy_out(u64* word, const u64* bin) { *word = peek(bin); }

INLINE void copy_out(u64* word, const Sum* bin) {
  const auto part = [&](int i) { return __longlong_as_double((i64)peek((const u64*)bin + i)); };
  *(double*)word = part(0) + part(1);
}

template <Layout LAYOUT, bool WEIGHTED>
struct Bins {
  static constexpr bool TAKES_PACKS = true;
  typedef Either<WEIGHTED, double, u32> Amount;
  typedef Either<WEIGHTED, Sum, u32> Shared;  // a block gets fewer than 2^32 rows of a table
  typedef Either<WEIGHTED, Sum, u64> Global;

  const u32 quick_span, copies, border, corner_cells, size;
  Global* table = nullptr;
  i32 highest = -1;

  INLINE Bins(const Job& job, const Caching& caching)
      : quick_span(caching.corner), copies(WEIGHTED ? caching.copies : 1), border(caching.border),
        corner_cells(job.groups * caching.corner * caching.corner), size(job.encodings[job.truth].size) {}

  INLINE static u32 width(u32 classes) { return LAYOUT == MARGINS ? 3 : classes; }
  INLINE Shared* corner_bins() const { return (Shared*)(shared_words + REPORT_WORDS); }
  INLINE Shared* border_bins() const { return corner_bins() + corner_cells * copies; }
  INLINE u32 border_size() const { return LAYOUT == MARGINS ? 3 * border : border; }
  INLINE static Amount amount_of(const Row& row) { return WEIGHTED ? (Amount)row.weight : 1; }
  INLINE void begin_run(i64) {}
  INLINE void drop(i64) {}

  INLINE void add_quickly(i64, const Row& row) {
    const u32 cell = ((u32)row.group * quick_span + row.truth) * quick_span + row.prediction;
    add_to(corner_bins() + cell * copies + (threadIdx.x & (copies - 1)), amount_of(row));
  }

  INLINE void add(i64 position, const Row& row) {
    if (larger(row.truth, row.prediction) < quick_span) add_quickly(position, row);
    else add_beyond_corner(row.group, row.truth, row.prediction, amount_of(row));
  }

  INLINE void add_to_margin(u32 bin, Amount amount) {
    if (bin < border_size()) add_to(border_bins() + bin, amount);
    else add_to(table + bin, amount);
  }

  INLINE void add_beyond_corner(i64 group, u32 truth, u32 prediction, Amount amount) {
    if constexpr (LAYOUT == MARGINS) {
      add_to_margin(3 * truth + (truth != prediction), amount);
      if (truth != prediction) add_to_margin(3 * prediction + 2, amount);
    } else if (truth == prediction && truth < border) {
      add_to(border_bins() + truth, amount);
    } else {
      add_to(table + (((u32)group * size + truth) * size + prediction), amount);
    }
  }

  INLINE void clear() {
    const u32 bytes = (corner_cells * copies + border_size()) * sizeof(Shared);
    clear_shared((u64*)corner_bins(), (bytes + 7) / 8);
  }

  INLINE void flush() {
    __syncthreads();
    ROLLED for (u32 cell = threadIdx.x; cell < corner_cells; cell += blockDim.x) {
      Amount amount = 0;
      ROLLED for (u32 copy = 0; copy < copies; ++copy) amount += amount_in(corner_bins()[cell * copies + copy]);
      if (amount == 0) continue;
      const u32 line = cell / quick_span;
      add_beyond_corner(line / quick_span, line % quick_span, cell % quick_span, amount);
    }
    __syncthreads();
    ROLLED for (u32 bin = threadIdx.x; bin < border_size(); bin += blockDim.x) {
      const Amount amount = amount_in(border_bins()[bin]);
      if (amount != 0) add_to(table + (LAYOUT == MARGINS ? bin : bin * size + bin), amount);
    }
    __syncthreads();
  }
};

// Add to the report and the tables. The outbox, unless it is null, is in the host's memory. It gets
// the report and, if they fit, the tables, cut off after the last class that occurs.
template <class C, Layout LAYOUT>
__global__ void __launch_bounds__(1024, 1) count_rows(
    const __grid_constant__ Job job, const __grid_constant__ Rows rows, const Caching caching,
    Report* report, u64* counted, u64* outbox, i64 room) {
  typedef Bins<LAYOUT, C::WEIGHTED> Sink;
  Sink bins(job, caching);
  const auto tables = (typename Sink::Global*)counted;
  const i64 square = (i64)bins.size * Sink::width(bins.size);
  clear_shared(shared_words, REPORT_WORDS);
  ROLLED for (u32 table = blockIdx.y; table < rows.tables; table += gridDim.y) {
    bins.table = tables + table * job.groups * square;
    bins.clear();
    take_table<C>(job, rows, table, bins);
    bins.flush();
  }
  if (!send_report(bins.highest, report, outbox)) return;

  const u32 extent = larger<u32>(peek(&report->extent), 1), width = Sink::width(extent);
  const i64 words = rows.tables * job.groups * extent * width;
  if (words > room) return;
#pragma unroll 4
  for (u32 word = threadIdx.x; word < (u32)words; word += blockDim.x) {
    const u32 line = word / width;
    const i64 bin = line / extent * square + line % extent * Sink::width(bins.size) + word % width;
    copy_out(outbox + REPORT_WORDS + word, tables + bin);
  }
}
