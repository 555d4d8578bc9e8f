# Each kernel is compiled to SPIR-V twice: for bare Vulkan 1.1, and "extended" with 16-bit storage and
# subgroups. One that needs more is only extended, and is left out where glslc is too old for it.
glslc_command = [glslc, '-O', '--target-env=vulkan1.1', '-I', meson.project_source_root(),
  '-I', meson.project_build_root()]

known_needs = {'0': true}
shader_code = []
shader_arrays = []
shader_rows = []
foreach name, kernel : gpu_kernels
  needs = kernel.get('needs', '0')
  if not known_needs.has_key(needs)
    probe = run_command(glslc_command, '-DEXTENDED=1', '-DNEEDS=@0@'.format(needs),
      files('shaders/probe.comp'), '-o', meson.current_build_dir() / 'probe.spv', check: false)
    known_needs += {needs: probe.returncode() == 0}
  endif
  if not known_needs[needs]
    message('This glslc is too old for the kernel @0@, so Vulkan devices will do without it'.format(name))
    continue
  endif
  entry = configure_file(input: 'shaders/entry.comp.in', output: name + '.comp',
    configuration: {'NAME': name, 'FILE': kernel['file'], 'OPERANDS': kernel['operands'], 'NEEDS': needs})
  foreach extended : needs == '0' ? [0, 1] : [1]
    array = '@0@_@1@'.format(name, extended == 1 ? 'extended' : 'baseline')
    shader_code += custom_target(array + '.words', input: entry, output: array + '.words', depfile: array + '.d',
      command: [glslc_command, '-DEXTENDED=@0@'.format(extended), '-mfmt=num', '-MD', '-MF', '@DEPFILE@', '@INPUT@',
        '-o', '@OUTPUT@'])
    shader_arrays += 'static const uint32_t @0@[] = {\n#include "@0@.words"\n};'.format(array)
    shader_rows += '{"@0@", @1@, @2@, sizeof @2@},'.format(name, extended, array)
  endforeach
endforeach

configure_file(input: '../gpu/generated.h.in', output: 'shader_table.h', configuration: {
  'LINES': '\n'.join(shader_arrays + ['static const vulkan_shader shaders[] = {'] + shader_rows + ['};'])})

vulkan_plugin = shared_module('hone-vulkan',
  'api.c', 'cache.c', 'device.c', 'dispatch.c', 'hardware.c', 'memory.c', 'pipelines.c', 'plugin.c', 'queue.c',
  'shaders.c', 'subgroups.c', 'transfers.c', shader_code, gpu_sources,
  name_prefix: '',
  name_suffix: 'so',
  include_directories: [core_include, root_include],
  dependencies: [math_dep, cc.find_library('dl', required: false), dependency('libxxhash')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_install_dir)
plugins += vulkan_plugin
