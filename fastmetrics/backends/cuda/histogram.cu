// One fused pass: read labels in their own dtype, check them, and count them.

// Filled in by counting.py, as int64 words in this order.
struct Job {
  i64 plan, books, runs, length, chunk, runs_per_table;
  i64 columns, truth, weighted, omit, layout, bins, copies;
  i64 report, stray_table, stray_slots, stray_room, cell_table, cell_slots, cell_room;
};

// The counts follow this in memory, and the strays' (key, column) pairs precede it, last first.
// Zero means "none yet" in every field, so extremes are kept as maxima of order-keeping bits.
struct Report { u64 strays, fault, lowest, highest, cells; };

enum Layout { DENSE, MARGINS, SPARSE };

extern __shared__ u64 shared_words[];

__device__ __forceinline__ u64 peek(const u64* place) { return __ldcg(place); }

// Find or claim the slot of a key that is not 0, in a table of `width` words a slot.
// Returns null if the table is full.
__device__ __forceinline__ u64* claim(u64* table, i64 slots, int width, u64 key, bool* fresh) {
  u64 slot = mix(key);
  for (i64 tries = 0; tries < slots; ++tries, ++slot) {
    u64* place = table + (slot & (slots - 1)) * width;
    u64 held = peek(place);
    if (held == 0) held = atomicCAS(place, 0ull, key);
    *fresh = held == 0;
    if (held == 0 || held == key) return place;
  }
  return 0;
}

__device__ __forceinline__ void note_fault(const Job& job, i64 run, i64 row, i64 column) {
  Report* report = (Report*)job.report;
  u64 earliest = ~(u64)((run * job.length + row) * (job.columns + 1) + column);
  if (peek(&report->fault) < earliest) atomicMax(&report->fault, earliest);
}

// Record every key of this kept row that has no code, so that the host can widen the books.
__device__ __noinline__ void note_strays(const Job& job, i64 run, i64 row) {
  Report* report = (Report*)job.report;
  const Column* columns = (const Column*)job.plan + run * (job.columns + job.weighted);
  for (i64 column = 0; column < job.columns; ++column) {
    i64 key = key_at(columns[column], row);
    if (code_of(((const Book*)job.books)[column], key) >= 0) continue;
    if (key <= IRREGULAR || ((const Book*)job.books)[column].closed) return note_fault(job, run, row, column);
    if (peek(&report->strays) > (u64)job.stray_room) continue;
    bool fresh;
    u64 ordered = (u64)(key ^ MISSING), book = 1ull << smaller(column, job.truth);
    u64* slot = claim((u64*)job.stray_table, job.stray_slots, 2, ordered, &fresh);
    if (!slot || peek(slot + 1) & book || atomicOr(slot + 1, book) & book) continue;
    atomicMax(&report->lowest, ~ordered);
    atomicMax(&report->highest, ordered);
    i64 place = (i64)atomicAdd(&report->strays, 1ull);
    if (place < job.stray_room) {
      ((i64*)report)[-2 * place - 2] = key;
      ((i64*)report)[-2 * place - 1] = column;
    }
  }
}

// The row's cell; DROPPED; or UNKNOWN if a key has no code. `last_two` gets the last two codes.
enum { DROPPED = -1, UNKNOWN = -2 };
__device__ __forceinline__ i64 cell_of(const Job& job, i64 run, i64 row, i64* last_two) {
  const Column* columns = (const Column*)job.plan + run * (job.columns + job.weighted);
  i64 cell = 0;
  bool known = true;
  for (i64 column = 0; column < job.columns; ++column) {
    const Book& book = ((const Book*)job.books)[column];
    i64 key = key_at(columns[column], row), code = code_of(book, key);
    if ((job.omit && key == MISSING) || (column == job.truth && code == book.span)) return DROPPED;
    known &= code >= 0;
    cell = cell * book.size + (code < 0 ? 0 : code);
    last_two[0] = last_two[1];
    last_two[1] = code;
  }
  return known ? cell : UNKNOWN;
}

// A weighted counter is two words: the sum, and the rounding errors made in it.
__device__ __forceinline__ void add_weight(u64* counter, double weight) {
  double before = atomicAdd((double*)counter, weight);
  double error = weight - ((before + weight) - before);
  if (error != 0) atomicAdd((double*)counter + 1, error);
}

__device__ __forceinline__ u64* counter_of(const Job& job, i64 run, i64 bin) {
  Report* report = (Report*)job.report;
  i64 number = run / job.runs_per_table * job.bins + bin;
  if (job.layout != SPARSE) return (u64*)(report + 1) + number * (1 + job.weighted);
  if (peek(&report->cells) > (u64)job.cell_room) return 0;
  bool fresh;
  u64* slot = claim((u64*)job.cell_table, job.cell_slots, 3, (u64)number + 1, &fresh);
  if (!slot) return 0;
  if (fresh) {
    u64 place = atomicAdd(&report->cells, 1ull);
    if (place < (u64)job.cell_room) ((u64*)(report + 1))[2 * place] = (u64)slot;
  }
  return slot + 1;
}

__device__ __forceinline__ void clear_shared(const Job& job) {
  i64 words = job.weighted ? job.bins * job.copies : (job.bins * job.copies + 1) / 2;
  for (i64 word = threadIdx.x; word < words; word += blockDim.x) shared_words[word] = 0;
  __syncthreads();
}

__device__ __forceinline__ void flush_shared(const Job& job, i64 run) {
  __syncthreads();
  for (i64 bin = threadIdx.x; bin < job.bins; bin += blockDim.x) {
    double weight = 0;
    u64 count = 0;
    for (i64 slot = bin * job.copies; slot < (bin + 1) * job.copies; ++slot) {
      if (job.weighted) weight += ((double*)shared_words)[slot];
      else count += ((u32*)shared_words)[slot];
    }
    if (weight != 0) add_weight(counter_of(job, run, bin), weight);
    if (count != 0) atomicAdd(counter_of(job, run, bin), count);
  }
  __syncthreads();
}

// With no copies of the table in shared memory, rows go straight to global memory.
__device__ __forceinline__ void add_to_bin(const Job& job, i64 run, i64 bin, double weight) {
  if (job.copies) {
    i64 slot = bin * job.copies + (threadIdx.x & (job.copies - 1));
    if (job.weighted) atomicAdd((double*)shared_words + slot, weight);
    else atomicAdd((u32*)shared_words + slot, 1u);
  } else if (u64* counter = counter_of(job, run, bin)) {
    if (job.weighted) add_weight(counter, weight);
    else atomicAdd(counter, 1ull);
  }
}

__device__ __forceinline__ void count_row(const Job& job, i64 run, i64 row) {
  i64 pair[2] = {0, 0}, cell = cell_of(job, run, row, pair);
  if (cell == DROPPED) return;
  double weight = 1;
  if (job.weighted) {
    weight = weight_at(((const Column*)job.plan)[(run + 1) * (job.columns + 1) - 1], row);
    if (!(weight >= 0 && weight <= MAX_WEIGHT)) return note_fault(job, run, row, job.columns);
    if (weight < TRACE_WEIGHT) weight = TRACE_WEIGHT;
  }
  if (cell == UNKNOWN) return note_strays(job, run, row);
  bool margins = job.layout == MARGINS, wrong = pair[0] != pair[1];
  add_to_bin(job, run, margins ? 3 * pair[0] + wrong : cell, weight);
  if (margins && wrong) add_to_bin(job, run, 3 * pair[1] + 2, weight);
}

// Each block takes chunks of runs in turn. A chunk is short enough for 32-bit counters.
template <typename CountChunk>
__device__ __forceinline__ void for_each_chunk(const Job& job, CountChunk count_chunk) {
  i64 items = job.runs * ((job.length + job.chunk - 1) / job.chunk);
  for (i64 item = blockIdx.x; item < items; item += gridDim.x) {
    i64 run = item % job.runs, begin = item / job.runs * job.chunk;
    if (job.copies) clear_shared(job);
    count_chunk(run, begin, smaller(begin + job.chunk, job.length));
    if (job.copies) flush_shared(job, run);
  }
}

// Any columns, strides, weights and layout.
__global__ void count_rows(const Job* __restrict__ described) {
  const Job& job = *described;
  for_each_chunk(job, [&](i64 run, i64 begin, i64 end) {
    for (i64 row = begin + threadIdx.x; row < end; row += blockDim.x) count_row(job, run, row);
  });
}

// Kept out of line, so that the rare path does not crowd the unrolled loop.
__device__ __noinline__ void count_odd_row(const Job& job, i64 run, i64 row) { count_row(job, run, row); }

struct alignas(16) Packet { u64 low, high; };

template <typename T, int ROWS>
union Values {
  Packet packets[ROWS * sizeof(T) / 16];
  T items[ROWS];

  __device__ __forceinline__ void read(i64 address) {
    if (address % 16 == 0) {
#pragma unroll
      for (int i = 0; i < ROWS * (int)sizeof(T) / 16; ++i) packets[i] = ((const Packet*)address)[i];
    } else {
#pragma unroll
      for (int i = 0; i < ROWS; ++i) items[i] = ((const T*)address)[i];
    }
  }
};

// One contiguous truth and prediction, a window of labels and a table in shared memory.
template <typename T, typename P>
__global__ void count_pairs(const Job* __restrict__ described) {
  constexpr int NARROW = sizeof(T) < sizeof(P) ? sizeof(T) : sizeof(P);
  constexpr int ROWS = NARROW < 4 ? 16 / NARROW : 4;
  const Job& job = *described;
  const Book book = *(const Book*)job.books;
  const u32 size = book.size, copies = job.copies;
  const bool margins = job.layout == MARGINS, ignores = book.size > book.span;
  u32* table = (u32*)shared_words + (threadIdx.x & (copies - 1));
  for_each_chunk(job, [&](i64 run, i64 begin, i64 end) {
    const Column truth = ((const Column*)job.plan)[2 * run];
    const Column guess = ((const Column*)job.plan)[2 * run + 1];
    // Start where the predictions are aligned: models share the truth, so that is in cache.
    i64 first = smaller(begin + (-(guess.address + begin * guess.stride) & 15) / (i64)sizeof(P), end);
    i64 last = first + (end - first) / ROWS * ROWS;
    for (i64 row = first + (i64)threadIdx.x * ROWS; row < last; row += (i64)blockDim.x * ROWS) {
      Values<T, ROWS> truths;
      Values<P, ROWS> guesses;
      truths.read(truth.address + row * (i64)sizeof(T));
      guesses.read(guess.address + row * (i64)sizeof(P));
      u32 unusual = 0;
#pragma unroll
      for (int i = 0; i < ROWS; ++i) {
        i64 true_key = key_of(truths.items[i], truth.dtype);
        i64 key = key_of(guesses.items[i], guess.dtype);
        u64 actual = (u64)true_key - (u64)book.low, called = (u64)key - (u64)book.low;
        if (ignores && true_key == book.ignored) continue;
        if (actual >= (u64)book.span || called >= (u64)book.span || (ignores && key == book.ignored)) {
          unusual |= 1u << i;
        } else if (!margins) {
          atomicAdd(table + ((u32)actual * size + (u32)called) * copies, 1u);
        } else {
          atomicAdd(table + (3 * (u32)actual + (actual != called)) * copies, 1u);
          if (actual != called) atomicAdd(table + (3 * (u32)called + 2) * copies, 1u);
        }
      }
      for (i64 next = row; unusual; unusual >>= 1, ++next) {
        if (unusual & 1) count_odd_row(job, run, next);
      }
    }
    for (i64 i = threadIdx.x; i < first - begin + end - last; i += blockDim.x) {
      count_odd_row(job, run, begin + i < first ? begin + i : last + i - (first - begin));
    }
  });
}

// Replace each noted slot of the sparse table by its cell's number and total.
__global__ void gather_cells(const Job* __restrict__ described) {
  const Job& job = *described;
  Report* report = (Report*)job.report;
  u64* pairs = (u64*)(report + 1);
  for (i64 i = first_item(); i < smaller(report->cells, job.cell_room); i += item_stride()) {
    const u64* slot = (const u64*)pairs[2 * i];
    pairs[2 * i] = slot[0] - 1;
    if (job.weighted) ((double*)pairs)[2 * i + 1] = ((const double*)slot)[1] + ((const double*)slot)[2];
    else pairs[2 * i + 1] = slot[1];
  }
}

__global__ void encode_rows(const Job* __restrict__ described, i64* out) {
  const Job& job = *described;
  for (i64 i = first_item(); i < job.runs * job.length; i += item_stride()) {
    i64 pair[2] = {0, 0}, cell = cell_of(job, i / job.length, i % job.length, pair);
    out[i] = cell < 0 ? -1 : cell;
  }
}
