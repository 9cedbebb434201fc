"""The CUDA back end: kernels in .cu files, compiled and launched by CuPy."""
