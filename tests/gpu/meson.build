# For test_capture.py.
executable('decode', 'decode.c',
  objects: llm_library.extract_all_objects(recursive: true),
  include_directories: llm_include,
  dependencies: llm_deps)

# Once for each kind of NVIDIA matrix unit that is built, since one takes F16 and the other BF16.
if not is_variable('standins') or not is_variable('cuda_plugin')
  subdir_done()
endif
matrix_program = executable('test-gpu-matrix', 'matrix.c', dependencies: [llm_dep, cjson_dep, cmocka_dep, math_dep])
matrix_cards = {}
foreach number : get_option('nvidia_architectures')
  matrix_cards += number == '75' ? {'f16': 'sm_75'} : {'bf16': 'sm_130'} # which takes the PTX
endforeach
foreach type, card : matrix_cards
  test('gpu-matrix-' + type, matrix_program, depends: [plugins, standins], protocol: 'tap', timeout: 300,
    args: type == 'f16' ? ['*_in_pieces'] : [], # which is slow, and the same for both
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP', 'STANDIN_CARD': card,
          'LD_LIBRARY_PATH': meson.current_build_dir() / '../standin'})
endforeach
