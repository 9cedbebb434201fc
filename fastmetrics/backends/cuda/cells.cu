// Write down each row's cell; and find which keys occur.

template <class Cell, bool WEIGHTED>
struct Cells {
  static constexpr bool TAKES_PACKS = false;  // neighbouring threads should write neighbouring rows
  const u32 quick_span;
  const i64 size, length;
  Cell* const cells;
  double* const weights;
  i64 first_cell = 0, first_row = 0;
  i32 highest = -1;

  INLINE void begin_run(i64 run) { first_row = run * length; }
  INLINE void drop(i64 position) { cells[first_row + position] = -1; }
  INLINE void add_quickly(i64 position, const Row& row) { add(position, row); }

  INLINE void add(i64 position, const Row& row) {
    cells[first_row + position] = (Cell)(first_cell + (row.group * size + row.truth) * size + row.prediction);
    if (WEIGHTED && weights) weights[first_row + position] = row.weight;
  }
};

// Each table's cells are numbered from `table_step` past the last one's. `weights` may be null.
template <class C, class Cell>
__global__ void __launch_bounds__(1024, 1) encode_rows(
    const __grid_constant__ Job job, const __grid_constant__ Rows rows, i64 table_step,
    Cell* cells, double* weights, u64* report, u64* outbox) {
  const Encoding& classes = job.encodings[job.truth];
  Cells<Cell, C::WEIGHTED> sink = {(u32)classes.span, classes.size, rows.length, cells, weights};
  clear_shared(shared_words, REPORT_WORDS);
  ROLLED for (u32 table = blockIdx.y; table < rows.tables; table += gridDim.y) {
    sink.first_cell = table * table_step;
    take_table<C>(job, rows, table, sink);
  }
  send_report(sink.highest, (Report*)report, outbox);
}

// Return whether this thread put the word, which is not 0, into a zeroed hash table.
INLINE bool insert(u64* table, i64 slots, u64 word) {
  u64 slot = mix(word);
  for (i64 tries = 0; tries < slots; ++tries, ++slot) {
    u64* place = table + (slot & (slots - 1));
    u64 held = peek(place);
    if (held == 0) held = atomicCAS(place, 0ull, word);
    if (held == 0 || held == word) return held == 0;
  }
  return false;
}

// List the keys of one encoding in every `step`-th row. `found` is their number and then the keys.
__global__ void find_keys(const __grid_constant__ Job job, const __grid_constant__ Rows rows,
                          i64 number, i64 step, u64* table, i64 slots, u64* found, i64 room) {
  const i64 end = number == job.truth ? job.label_columns : number + 1;
  const i64 positions = rows.tables * rows.runs_per_table * rows.length;
  for (i64 position = first_item() * step; position < positions; position += item_stride() * step) {
    if (peek(found) > (u64)room) return;
    const i64 run = position / rows.length, row = position % rows.length;
    if (decode_labels<true>(job, rows, run, row).group == DROPPED) continue;
    for (i64 column = number; column < end; ++column) {
      const Column own = column_of(job, rows, run, column);
      const i64 key = key_at<true>(job.decoders[own.decoder], own, row);
      if (key <= IRREGULAR || is_ignored(job.encodings[number], key)) continue;
      if (!insert(table, slots, (u64)(key ^ MISSING))) continue;
      const u64 place = atomicAdd(found, 1ull);
      if (place < (u64)room) found[1 + place] = key;
    }
  }
}
