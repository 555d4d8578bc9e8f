# The ops and kernels that the CUDA, HIP and Vulkan plugins share.

# Device code cannot include <hone/tensor.h>, so its list of types is copied out.
type_rows = cc.get_define('ROWS', prefix: '#include <hone/tensor.h>\n#define ROWS HONE_TYPES(X)',
  include_directories: core_include)
block_types = []
foreach row : type_rows.split('X(')
  if row.strip() != '' and row.split(',')[2].strip() != '1'
    block_types += row.split(',')[1].strip()
  endif
endforeach
weight_types = ['0'] + block_types # as gpu_weight_variant gives them

# Each kernel's file in kernels/ and its number of views. It may also list its variants, the threads in
# a group, and the gpu_feature that it needs.
gpu_kernels = {
  'gather': {'file': 'gather', 'operands': 4, 'variants': weight_types},
  'scatter_link': {'file': 'gather', 'operands': 2},
  'scatter': {'file': 'gather', 'operands': 4},
  'norm_forward': {'file': 'norm', 'operands': 4},
  'norm_backward': {'file': 'norm', 'operands': 6},
  'rope': {'file': 'rope', 'operands': 4},
  'glu_forward': {'file': 'glu', 'operands': 3},
  'glu_backward': {'file': 'glu', 'operands': 5},
  'prepare': {'file': 'prepare', 'operands': 6, 'variants': weight_types},
  'multiply_plain': {'file': 'multiply', 'operands': 6, 'variants': [0, 1]},
  'multiply_half': {'file': 'multiply', 'operands': 6, 'variants': [0, 1], 'needs': 'GPU_HALF_ARITHMETIC'},
  'multiply_tiled': {'file': 'multiply', 'operands': 6, 'variants': [0, 1, 2, 3, 6, 7], 'needs': 'GPU_MATRIX_UNITS'},
  'multiply_finish': {'file': 'multiply', 'operands': 3},
  'few': {'file': 'few', 'operands': 10, 'variants': weight_types},
  'few_integers': {'file': 'few', 'operands': 10, 'variants': block_types, 'needs': 'GPU_INTEGER_DOT'},
  'softmax_absorb': {'file': 'softmax', 'operands': 8},
  'softmax_finish': {'file': 'softmax', 'operands': 7},
  'softmax_backward': {'file': 'softmax', 'operands': 5},
  'attention_ranges': {'file': 'attention', 'operands': 8},
  'attention_key_spans': {'file': 'attention', 'operands': 2},
  'attention_totals': {'file': 'attention', 'operands': 5},
  'baseline_attention': {'file': 'attention_baseline', 'operands': 8},
  'baseline_attention_dq': {'file': 'attention_baseline', 'operands': 9},
  'baseline_attention_dkv': {'file': 'attention_baseline', 'operands': 10},
  'units_attention': {'file': 'attention_units', 'operands': 8, 'variants': [64, 128, 256], 'needs': 'GPU_MATRIX_UNITS'},
  'units_attention_dq': {'file': 'attention_units', 'operands': 9, 'variants': [64, 128, 256], 'needs': 'GPU_MATRIX_UNITS'},
  'units_attention_dkv': {'file': 'attention_units', 'operands': 10, 'variants': [64, 128, 256], 'needs': 'GPU_MATRIX_UNITS'},
  'cache_store': {'file': 'cache', 'operands': 5},
  'cache_turn_queries': {'file': 'cache', 'operands': 4},
  'cache_stage': {'file': 'cache', 'operands': 7},
  'scan': {'file': 'scan', 'operands': 7, 'variants': [0, 1, 8]}, # any cache, F16 and Q8_0
  'scan_merge': {'file': 'scan', 'operands': 4},
  'sum_rows': {'file': 'sum', 'operands': 4},
  'optimizer_step': {'file': 'optimizer', 'operands': 5},
}

gpu_sources = files('job.c', 'ops.c', 'embed.c', 'glu.c', 'norm.c', 'optimizer.c', 'rope.c', 'sum.c')
gpu_sources += files('few.c', 'head_loss.c', 'linear.c', 'multiply.c', 'prepare.c', 'projection.c')
gpu_sources += files('attention.c', 'cached_attention.c', 'self_test.c')

rows = []
includes = []
foreach name, kernel : gpu_kernels
  include = '#include "plugins/gpu/kernels/@0@.h"'.format(kernel['file'])
  if include not in includes
    includes += include
  endif
  foreach variant : kernel.get('variants', [0])
    rows += 'GPU_KERNEL(@0@, @1@, @2@, @3@, @4@, @5@)'.format(name, variant, kernel['file'], kernel['operands'],
      kernel.get('threads', 128), kernel.get('needs', 0))
  endforeach
endforeach

# Every backend compiles its kernels against these, as "plugins/gpu/NAME" under the build folder.
gpu_generated = []
foreach name, lines : {
  'kernel_table.h': rows,
  'all_kernels.h': includes,
  'type_table.h': ['#define HONE_TYPES(X) ' + type_rows],
}
  gpu_generated += configure_file(input: 'generated.h.in', output: name, configuration: {'LINES': '\n'.join(lines)})
endforeach
