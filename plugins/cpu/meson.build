# Compiled once for each instruction set. See isa.h.
cpu_kernel_sources = files(
  'attention/backward.c',
  'attention/blocks.c',
  'attention/bytes.c',
  'attention/cached.c',
  'attention/forward.c',
  'attention/products.c',
  'attention/scan.c',
  'attention/segments.c',
  'glu.c',
  'kernels.c',
  'matrix/decode.c',
  'matrix/dot.c',
  'matrix/embed.c',
  'matrix/encode.c',
  'matrix/head_loss.c',
  'matrix/linear.c',
  'matrix/multiply.c',
  'matrix/pack.c',
  'matrix/projection.c',
  'norm.c',
  'optimizer.c',
  'rope.c',
)

# Each name here has a row in isa.h.
cpu_isas = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c', '-mbmi2', '-mprfchw']
  avx512_vnni = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vnni']
  cpu_isas += {
    'avx2': avx2,
    'avx_vnni': avx2 + ['-mavxvnni'],
    'avx512_vnni': avx512_vnni,
    'avx512': avx512_vnni + ['-mavx512bf16'],
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_isas += {
    'dotprod': ['-march=armv8.2-a+dotprod'],
    'i8mm': ['-march=armv8.2-a+dotprod+i8mm+bf16'],
  }
endif

cpu_include = [core_include, root_include]
cpu_args = ['-ffp-contract=fast']
if get_option('b_sanitize') != 'none'
  cpu_args += ['-DSANITIZED', '-O1', '-g1'] + cc.get_supported_arguments('-Wno-maybe-uninitialized')
endif
cpu_kernels = []
foreach isa, flags : cpu_isas
  cpu_kernels += static_library('cpu-' + isa, cpu_kernel_sources,
    c_args: ['-DISA_NAME=' + isa, cpu_args, flags],
    include_directories: cpu_include,
    gnu_symbol_visibility: 'hidden',
    pic: true)
endforeach

cpu_system_sources = files('machine.c', 'pool.c')
cpu_plugin = shared_module('hone-cpu', 'isa.c', 'plugin.c', cpu_system_sources,
  name_prefix: '',
  name_suffix: 'so',
  include_directories: cpu_include,
  link_with: cpu_kernels,
  dependencies: [math_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_install_dir)
plugins += cpu_plugin
