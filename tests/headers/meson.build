# These pass by compiling. They are tests, and no targets, so that a vendor's new header cannot stop a build.
headers_include = ['-I', meson.project_source_root()]
if is_variable('cuda_plugin')
  test('cuda-declarations-match-the-headers', nvcc,
    args: [headers_include, '-c', files('cuda.c'), '-o', meson.current_build_dir() / 'cuda.o'], timeout: 120)
endif
if is_variable('hip_plugin') and cc.has_header('hip/hip_version.h', args: '-I/opt/rocm/include', required: get_option('hip'))
  test('hip-declarations-match-the-headers', hip_clang,
    args: [headers_include, '-I/opt/rocm/include', '-fsyntax-only', files('hip.c')], timeout: 120)
endif
