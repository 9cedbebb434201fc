// Just enough of CUDA to run the kernels on CPU threads, under the sanitizers.
// One thread per CUDA thread. All blocks run at once, so races between blocks show too.

#include <atomic>
#include <barrier>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
// Turns `extern __shared__ u64 shared_words[]` into a pointer to this block's memory.
#define __shared__ thread_local
#define shared_words (*block_memory)

struct Index { unsigned x; };
thread_local Index threadIdx, blockIdx, blockDim, gridDim;
thread_local unsigned long long (*block_memory)[];
thread_local std::barrier<>* block_barrier;

inline void __syncthreads() { block_barrier->arrive_and_wait(); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }

// CUDA's atomics order nothing else, so neither do these.
constexpr auto relaxed = std::memory_order_relaxed;
template <class T> T atomicAdd(T* at, T value) { return std::atomic_ref(*at).fetch_add(value, relaxed); }
template <class T> T atomicOr(T* at, T value) { return std::atomic_ref(*at).fetch_or(value, relaxed); }
template <class T> T __ldcg(const T* at) { return std::atomic_ref(*const_cast<T*>(at)).load(relaxed); }

template <class T> T atomicCAS(T* at, T expected, T value) {
  std::atomic_ref(*at).compare_exchange_strong(expected, value, relaxed);
  return expected;
}

template <class T> T atomicMax(T* at, T value) {
  T held = __ldcg(at);
  while (held < value && !std::atomic_ref(*at).compare_exchange_weak(held, value, relaxed)) {}
  return held;
}

struct Launch { long long blocks, threads, shared_bytes, count, arguments[16]; };

// Returns false if the launch does not fit the kernel's parameters.
template <class... Parameters>
bool run(void (*kernel)(Parameters...), const Launch& launch) {
  static_assert(((sizeof(Parameters) == 8) && ...));
  if (launch.count != sizeof...(Parameters)) return false;
  std::vector<std::unique_ptr<std::barrier<>>> barriers;
  std::vector<std::vector<unsigned char>> memories;
  std::vector<std::jthread> threads;
  for (long long block = 0; block < launch.blocks; ++block) {
    barriers.push_back(std::make_unique<std::barrier<>>(launch.threads));
    memories.emplace_back(launch.shared_bytes, 0xA5);  // shared memory starts as rubbish
  }
  for (unsigned block = 0; block < launch.blocks; ++block) {
    for (unsigned thread = 0; thread < launch.threads; ++thread) {
      threads.emplace_back([&, block, thread] {
        threadIdx = {thread}, blockIdx = {block};
        blockDim = {(unsigned)launch.threads}, gridDim = {(unsigned)launch.blocks};
        block_memory = (unsigned long long (*)[])memories[block].data();
        block_barrier = barriers[block].get();
        [&]<size_t... I>(std::index_sequence<I...>) {
          kernel(std::bit_cast<Parameters>(launch.arguments[I])...);
        }(std::index_sequence_for<Parameters...>());
        block_barrier->arrive_and_drop();
      });
    }
  }
  return true;
}
