// Just enough of CUDA to run the kernels on CPU threads, under the sanitizers.
// One thread per CUDA thread. All blocks run at once, so races between blocks show too.
// It leaves out C++'s library, which would take longer to compile than any kernel.

#include <pthread.h>
#include <sched.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(threads, blocks)
#define __align__(bytes)
#define __cvta_global_to_generic(address) (address)
// Turns `extern __shared__ u64 shared_words[]` into a pointer to this block's memory.
#define __shared__ thread_local
#define shared_words (*block_memory)
#define peek(word) __atomic_load_n((word), __ATOMIC_RELAXED)

extern "C" {
double exp(double), log(double), log1p(double), sqrt(double), floor(double), fabs(double);
double fma(double, double, double);
void *malloc(unsigned long), free(void*);
}

struct Index { unsigned x, y; };
thread_local Index threadIdx, blockIdx, blockDim, gridDim;
thread_local unsigned long long (*block_memory)[];
thread_local pthread_barrier_t* block_barrier;

inline void __syncthreads() { pthread_barrier_wait(block_barrier); }
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

// Each thread has one for every partner that it may swap values with, at a distance of 1 to 16.
struct Mailbox { unsigned long long value, is_full; };
thread_local Mailbox (*block_mailboxes)[5];

template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned distance) {
  const unsigned partner = threadIdx.x ^ distance;
  if (partner >= blockDim.x || !(mask >> threadIdx.x % 32 & mask >> partner % 32 & 1)) __builtin_trap();
  Mailbox &out = block_mailboxes[threadIdx.x][__builtin_ctz(distance)], &in = block_mailboxes[partner][__builtin_ctz(distance)];
  const auto wait = [](Mailbox& box, bool full) { while (__atomic_load_n(&box.is_full, __ATOMIC_ACQUIRE) != full) sched_yield(); };
  wait(out, false);
  __builtin_memcpy(&out.value, &value, sizeof value);
  __atomic_store_n(&out.is_full, true, __ATOMIC_RELEASE);
  wait(in, true);
  __builtin_memcpy(&value, &in.value, sizeof value);
  __atomic_store_n(&in.is_full, false, __ATOMIC_RELEASE);
  return value;
}

// CUDA's atomics order nothing else, so neither do these.
template <class T> T atomicCAS(T* at, T expected, T value) {
  __atomic_compare_exchange(at, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <class T, class Change> T change_atomically(T* at, Change change) {
  T held, changed;
  __atomic_load(at, &held, __ATOMIC_RELAXED);
  do changed = change(held);
  while (!__atomic_compare_exchange(at, &held, &changed, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return held;
}

template <class T> T atomicAdd(T* at, T value) {
  return change_atomically(at, [=](T held) { return held + value; });
}

template <class T> T atomicMax(T* at, T value) {
  return change_atomically(at, [=](T held) { return held < value ? value : held; });
}

struct Argument { const void* bytes; long long size; };
struct Launch { long long across, down, threads, shared_bytes, count; Argument arguments[16]; };
struct Block { pthread_barrier_t barrier; void* memory; Mailbox (*mailboxes)[5]; };
struct Thread { pthread_t handle; const Launch* launch; Block* block; Index index, block_index; };

// Take each parameter from the bytes of its argument, and then call the kernel with them all.
template <class... Parameters> struct Caller {
  template <class Kernel, class... Taken> static void call(Kernel kernel, const Argument*, Taken... taken) {
    kernel(taken...);
  }
};

template <class First, class... Rest> struct Caller<First, Rest...> {
  template <class Kernel, class... Taken> static void call(Kernel kernel, const Argument* next, Taken... taken) {
    First first;
    __builtin_memcpy(&first, next->bytes, sizeof first);
    Caller<Rest...>::call(kernel, next + 1, taken..., first);
  }
};

// Returns false if the launch does not fit the kernel's parameters.
template <auto KERNEL, class... Parameters> bool run(void (*)(Parameters...), const Launch& launch) {
  const Argument* next = launch.arguments;
  if (launch.count != sizeof...(Parameters) || ((next++->size != sizeof(Parameters)) || ...)) return false;
  const long long block_count = launch.across * launch.down, thread_count = block_count * launch.threads;
  Block* blocks = new Block[block_count];
  Thread* threads = new Thread[thread_count];
  for (long long number = 0; number < block_count; ++number) {
    pthread_barrier_init(&blocks[number].barrier, nullptr, launch.threads);
    blocks[number].mailboxes = new Mailbox[launch.threads][5]();
    blocks[number].memory = malloc(launch.shared_bytes);
    __builtin_memset(blocks[number].memory, 0xA5, launch.shared_bytes);  // it starts as rubbish
  }
  const auto work = [](void* given) -> void* {
    const Thread& own = *(Thread*)given;
    threadIdx = own.index, blockIdx = own.block_index, blockDim = {(unsigned)own.launch->threads, 1};
    gridDim = {(unsigned)own.launch->across, (unsigned)own.launch->down};
    block_memory = (unsigned long long (*)[])own.block->memory, block_barrier = &own.block->barrier;
    block_mailboxes = own.block->mailboxes;
    Caller<Parameters...>::call(KERNEL, own.launch->arguments);
    return nullptr;
  };
  for (long long number = 0; number < thread_count; ++number) {
    const unsigned block = number / launch.threads, across = launch.across;
    threads[number] = {{}, &launch, blocks + block, {unsigned(number % launch.threads)}, {block % across, block / across}};
    if (pthread_create(&threads[number].handle, nullptr, work, threads + number)) __builtin_trap();
  }
  for (long long number = 0; number < thread_count; ++number) pthread_join(threads[number].handle, nullptr);
  for (long long number = 0; number < block_count; ++number) {
    pthread_barrier_destroy(&blocks[number].barrier);
    free(blocks[number].memory);
    delete[] blocks[number].mailboxes;
  }
  delete[] blocks;
  delete[] threads;
  return true;
}
