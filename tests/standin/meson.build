# Stand-ins for the CUDA and HIP drivers and matrix libraries; see README.md. They need gcc.
standin_faces = {}
if is_variable('cuda_plugin')
  standin_faces += {'cuda': {'is_hip': 0, 'version': '1', 'blas': 'cublasLt', 'blas_version': '13'}}
endif
if is_variable('hip_plugin')
  standin_faces += {'amdhip64': {'is_hip': 1, 'version': '7', 'blas': 'hipblaslt', 'blas_version': '1'}}
endif
zstd_dep = dependency('libzstd', required: false)
if standin_faces.keys().length() == 0 or cc.get_id() != 'gcc' or meson.is_cross_build() or not zstd_dep.found()
  subdir_done()
endif

# Each family of matrix instructions that the plugins are built for, and the macro that announces it.
families = {}
foreach number : is_variable('cuda_plugin') ? get_option('nvidia_architectures') : []
  families += number == '75' ? {'sm_75': '-D__CUDA_ARCH__=750'} : {'sm_80': '-D__CUDA_ARCH__=800'}
endforeach
foreach name : is_variable('hip_plugin') ? get_option('amd_architectures') : []
  if not name.startswith('gfx10')
    families += {name.substring(0, -2): '-D__@0@__'.format(name.substring(0, -2).to_upper())}
  endif
endforeach

# Kernels that use matrix units are compiled for each family, and the others once.
kernel_units = {}
foreach family, macro : families
  kernel_units += {'units-' + family: {'file': 'units', 'family': family, 'rows': ''}}
endforeach
foreach name, kernel : gpu_kernels
  needs = '@0@'.format(kernel.get('needs', 0))
  foreach family : {'GPU_MATRIX_UNITS': families.keys(), 'GPU_HALF_ARITHMETIC': []}.get(needs, [''])
    key = kernel['file'].underscorify() + '-' + family
    own_rows = kernel_units.get(key, {}).get('rows', '')
    foreach row : rows
      own_rows += row.startswith('GPU_KERNEL(@0@,'.format(name)) ? row : ''
    endforeach
    kernel_units += {key: {'file': kernel['file'], 'family': family, 'rows': own_rows}}
  endforeach
endforeach

native_flags = cc.get_supported_arguments('-march=native') + ['-ffp-contract=fast', '-D_GNU_SOURCE']
kernel_checks = ['-fsanitize=alignment,bounds', '-fno-sanitize-recover=all']
if get_option('b_sanitize').contains('address')
  kernel_checks += '-fsanitize-sections=shared_*'
endif
standin_build = {'include_directories': [core_include, root_include], 'gnu_symbol_visibility': 'hidden'}

standin_parts = [static_library('standin-engine', 'fibers.c', 'instructions.c', c_args: native_flags,
  kwargs: standin_build)]
foreach key, unit : kernel_units
  standin_parts += static_library('standin-' + key, 'kernels.c',
    c_args: [native_flags, kernel_checks, families.get(unit['family'], []), '-fno-strict-aliasing',
      '-w', # warnings are for the real compilers to give
      '-DKERNEL_FILE="plugins/gpu/kernels/@0@.h"'.format(unit['file']), '-DKERNEL_ROWS=' + unit['rows'],
      '-DFAMILY="@0@"'.format(unit['family']), '-DSHARED_SECTION="shared_@0@"'.format(key.underscorify())],
    include_directories: [include_directories('shadows'), root_include],
    gnu_symbol_visibility: 'hidden',
    override_options: ['optimization=1', 'debug=false'])
endforeach

standins = []
foreach name, face : standin_faces
  face_flags = [native_flags, '-DIS_HIP=@0@'.format(face['is_hip'])]
  driver = shared_library(name, 'card.c', 'devices.c', 'memory.c', 'modules.c', 'streams.c',
    soversion: face['version'], c_args: face_flags, link_args: kernel_checks, link_whole: standin_parts,
    dependencies: [math_dep, zstd_dep], kwargs: standin_build)
  standins += shared_library(face['blas'], 'blas.c', soversion: face['blas_version'], c_args: face_flags,
    link_with: driver, kwargs: standin_build)
endforeach
alias_target('standin', standins)

unit_tests += {'fibers': files('test_fibers.c', 'fibers.c', 'instructions.c')}
