# Each folder adds its files to llm_sources, and the libraries that it needs to llm_deps.
llm_sources = []
llm_deps = [core_dep, cjson_dep, math_dep, threads_dep]
foreach folder : ['base', 'files', 'tokenizer', 'template', 'chat', 'model', 'data', 'generate', 'train',
                  'export', 'check', 'bench']
  subdir(folder)
endforeach

llm_include = include_directories('include')
llm_library = shared_library('hone-llm', llm_sources,
  include_directories: llm_include,
  dependencies: llm_deps,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install_rpath: library_rpath,
  install: true)
pkgconfig.generate(name: 'hone-llm', description: 'Fine-tuning and running language models',
  libraries: ['-L${libdir}', '-lhone-llm'], requires: 'hone')
llm_dep = declare_dependency(link_with: llm_library, include_directories: llm_include, dependencies: core_dep)
install_subdir('include/hone', install_dir: get_option('includedir'))
