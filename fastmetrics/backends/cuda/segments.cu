// List, for each block of units and each model, which units add to which feature.

constexpr int BLOCK_UNITS = 1 << BLOCK_BITS;
constexpr int BUCKETS = 2 * BLOCK_UNITS;
// Long lists are cut, so that every team of `sum_segments` gets a like share of the work.
constexpr u32 LONGEST_SEGMENT = 64;
constexpr u16 NO_BUCKET = BUCKETS;

struct Bucket { u64 feature_plus_one; u32 entries; u16 first_entry, first_segment; };
struct Place { u16 bucket, rank; };

// One thread block's shared memory: a hash table of the features that its units add to.
struct Sorting {
  u32 entries, segments;
  Bucket buckets[BUCKETS];
  Place places[BLOCK_UNITS];
  i64 rows[BLOCK_UNITS];
};
static_assert(sizeof(Sorting) <= SORTING_BYTES);

struct Listing {
  i64 models, rows, blocks, cells_per_model, classes;
  i64 errors_only;
  i64 sides;  // 2 if each error is split into a miss and a false alarm
  i64 weighted, weights_per_model;
};

// Return the feature that a cell adds to on one side, or -1. See Listing in protocol.py.
INLINE i64 feature_of(const Listing& listing, i64 model, i64 cell, i64 side) {
  const i64 number = model * listing.cells_per_model + cell;
  if (listing.sides == 1) return number;
  const i64 predicted = cell % listing.classes, truth = cell / listing.classes % listing.classes;
  if (truth == predicted) return side ? -1 : number << TAG_BITS | HIT;
  if (side) return (number - truth * listing.classes) << TAG_BITS | FALSE_ALARM;
  return (number - predicted) << TAG_BITS | MISS;
}

INLINE Place enter(Sorting& sorting, i64 feature) {
  const u64 word = feature + 1;
  for (u32 slot = ((u32)word ^ (u32)(word >> 32)) * 0x9E3779B1u >> 16;; ++slot) {
    Bucket& bucket = sorting.buckets[slot % BUCKETS];
    u64 held = peek(&bucket.feature_plus_one);
    if (held == 0) held = atomicCAS(&bucket.feature_plus_one, 0ull, word);
    if (held == 0 || held == word) return {(u16)(slot % BUCKETS), (u16)atomicAdd(&bucket.entries, 1u)};
  }
}

// An item is one block, model and side. `sizes` is (2, items): their entries, then their segments.
// A first launch measures those. Once they are running totals, a second one writes the lists.
template <class Cell, bool WRITES>
__global__ void list_segments(const Listing listing, const Cell* cells, const i64* source,
                              const i64* start, const Cell* hits, const double* row_weights,
                              i64* sizes, i64* fields, u16* offsets, double* weights) {
  Sorting& sorting = *(Sorting*)shared_words;
  const i64 turns = listing.models * listing.sides, items = listing.blocks * turns;
  clear_shared(shared_words, sizeof(Sorting) / 8);
  for (i64 block = blockIdx.x; block < listing.blocks; block += gridDim.x) {
    const i64 first_unit = start[block];
    const u32 units = start[block + 1] - first_unit;
    // Each thread keeps the same units throughout, so their rows and places need no barrier.
    for (u32 unit = threadIdx.x; unit < units; unit += blockDim.x) sorting.rows[unit] = source[first_unit + unit];
    const auto for_each_entry = [&](auto visit) {
      for (u32 unit = threadIdx.x; unit < units; unit += blockDim.x) {
        const Place place = sorting.places[unit];
        if (place.bucket != NO_BUCKET) visit(unit, sorting.buckets[place.bucket], place.rank);
      }
    };

    for (u32 turn = blockIdx.y; turn < turns; turn += gridDim.y) {
      const i64 model = turn / (u32)listing.sides, item = block * turns + turn;
      for (u32 unit = threadIdx.x; unit < units; unit += blockDim.x) {
        const Cell cell = cells[model * listing.rows + sorting.rows[unit]];
        const bool adds = listing.errors_only ? cell != hits[first_unit + unit] : cell >= 0;
        const i64 feature = adds ? feature_of(listing, model, cell, turn % (u32)listing.sides) : -1;
        sorting.places[unit] = feature < 0 ? Place{NO_BUCKET, 0} : enter(sorting, feature);
      }
      __syncthreads();
      for_each_entry([&](u32, Bucket& bucket, u32 rank) {
        if (rank) return;
        bucket.first_entry = atomicAdd(&sorting.entries, bucket.entries);
        bucket.first_segment = atomicAdd(&sorting.segments, (bucket.entries - 1) / LONGEST_SEGMENT + 1);
      });
      __syncthreads();
      if constexpr (WRITES) {
        const i64 first_entry = item ? sizes[item - 1] : 0;
        const i64 first_segment = sizes[items + item - 1] - sizes[items - 1];
        for_each_entry([&](u32 unit, const Bucket& bucket, u32 rank) {
          const i64 entry = first_entry + bucket.first_entry + rank;
          offsets[entry] = unit;
          if (listing.weighted) weights[entry] = row_weights[model * listing.weights_per_model + sorting.rows[unit]];
          if (rank % LONGEST_SEGMENT) return;
          i64* segment = fields + 4 * (first_segment + bucket.first_segment + rank / LONGEST_SEGMENT);
          segment[0] = block, segment[1] = bucket.feature_plus_one - 1;
          segment[2] = entry, segment[3] = entry + smaller(bucket.entries - rank, LONGEST_SEGMENT);
        });
        __syncthreads();
      }
      for_each_entry([](u32, Bucket& bucket, u32 rank) {
        if (rank == 0) bucket = {};
      });
      if (threadIdx.x == 0) {
        if (!WRITES) sizes[item] = sorting.entries, sizes[items + item] = sorting.segments;
        sorting.entries = sorting.segments = 0;
      }
      __syncthreads();
    }
  }
}
