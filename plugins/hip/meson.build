# Any clang from 19 on will do, with the lld and the bundler that it finds. ROCm is not needed.
hip_clang = find_program('clang-21', 'clang-20', 'clang-19', 'amdclang', '/opt/rocm/llvm/bin/clang', 'clang',
  required: get_option('hip'))
hip_tools = {}
foreach name : hip_clang.found() ? ['lld', 'clang-offload-bundler'] : []
  path = run_command(hip_clang, '-print-prog-name=' + name, check: true).stdout().strip()
  hip_tools += {name: find_program(path, required: get_option('hip'))}
endforeach
hip_buildable = hip_clang.found() and hip_tools['lld'].found() and hip_tools['clang-offload-bundler'].found()
if hip_buildable
  hip_buildable = run_command(hip_clang, '-dumpversion', check: true).stdout().strip().version_compare('>=19')
endif
if get_option('hip').require(hip_buildable, error_message: 'it needs clang 19 or later').disabled()
  subdir_done()
endif

hip_objects = []
hip_targets = ['host-x86_64-unknown-linux-gnu']
hip_inputs = ['-input=/dev/null']
foreach name : get_option('amd_architectures')
  object = custom_target('hip-' + name, input: stream_entries, output: name + '.hsaco', depfile: name + '.d',
    command: [hip_clang, '-x', 'hip', '--offload-device-only', '--offload-arch=' + name, '--no-gpu-bundle-output',
      '-nogpulib', '-nogpuinc', '-nostdlibinc', '-ffreestanding', '-mcode-object-version=5', '-O3',
      '-fno-hip-fp32-correctly-rounded-divide-sqrt', # as for CUDA
      get_option('werror') ? ['-Wframe-larger-than=0'] : [], '-fno-strict-aliasing', stream_device_include,
      '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])
  hip_objects += object
  hip_targets += 'hipv4-amdgcn-amd-amdhsa--' + name
  hip_inputs += '-input=' + object.full_path()
endforeach

hip_image = custom_target('hip-kernels', input: hip_objects, output: 'kernels.bundle',
  command: [hip_tools['clang-offload-bundler'], '-type=o', '-bundle-align=4096', '-targets=' + ','.join(hip_targets),
    hip_inputs, '-output=@OUTPUT@'])

hip_plugin = shared_module('hone-hip', 'vendor.c', stream_sources,
  custom_target('hip-image', input: hip_image, output: 'image.o', command: stream_embed),
  c_args: ['-DVENDOR_HEADER="plugins/hip/vendor.h"',
    '-DVENDOR_ARCHITECTURES="@0@"'.format(', '.join(get_option('amd_architectures')))],
  kwargs: stream_plugin)
plugins += hip_plugin
