# The host layer and the device code that the CUDA and HIP plugins share.
stream_sources = files('blas.c', 'driver.c', 'kernels.c', 'memory.c', 'plugin.c', 'queue.c') + gpu_sources
stream_entries = files('entries.h')
stream_device_include = ['-I', meson.project_source_root(), '-I', meson.project_build_root()]

# For a custom target whose input is the compiled kernels.
stream_embed = [cc.cmd_array(), '-c', '-DIMAGE="@INPUT@"', files('image.S'), '-o', '@OUTPUT@']

stream_plugin = {
  'name_prefix': '',
  'name_suffix': 'so',
  'include_directories': [core_include, root_include],
  'dependencies': [math_dep, cc.find_library('dl', required: false)],
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': plugin_install_dir,
}
