nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
if not nvcc.found()
  subdir_done()
endif
nvcc_major = run_command(nvcc, '--version', check: true).stdout().split('release ')[1].split('.')[0]
nvcc_codes = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()

# The kernels use nothing newer than sm_80, so all later cards are assembled from its PTX. That PTX is kept
# too, for the driver to compile for any card that is not listed, or that this nvcc does not know.
cuda_codes = []
cuda_flags = []
foreach number : get_option('nvidia_architectures')
  if 'sm_' + number in nvcc_codes
    cuda_codes += 'sm_' + number
    cuda_flags += '-gencode=arch=compute_@0@,code=sm_@1@'.format(number == '75' ? '75' : '80', number)
  else
    warning('This nvcc cannot compile for sm_' + number)
  endif
endforeach
if cuda_codes != ['sm_75']
  cuda_codes += 'compute_80'
  cuda_flags += '-gencode=arch=compute_80,code=compute_80'
endif

cuda_image = custom_target('cuda-kernels', input: stream_entries, output: 'kernels.fatbin', depfile: 'kernels.d',
  command: [nvcc, '--fatbin', '-x', 'cu', '--threads', '0', cuda_flags, stream_device_include,
    '--diag-suppress', '177', # a function that no kernel of this architecture uses
    '-prec-div=false', '-prec-sqrt=false', # two units in the last place, which is all that Vulkan promises too
    get_option('werror') ? ['-Xptxas', '--warn-on-spills,--warn-on-local-memory-usage'] : [],
    '-Xfatbin', '-compress-all', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'])

cuda_plugin = shared_module('hone-cuda', 'vendor.c', stream_sources,
  custom_target('cuda-image', input: cuda_image, output: 'image.o', command: stream_embed),
  c_args: ['-DVENDOR_HEADER="plugins/cuda/vendor.h"', '-DNVCC_MAJOR=' + nvcc_major,
    '-DVENDOR_ARCHITECTURES="@0@"'.format(', '.join(cuda_codes))],
  kwargs: stream_plugin)
plugins += cuda_plugin
