# weir_shader(NAME SOURCE [flag...]) compiles one enumerator of Shader into a list of words.
file(GLOB shader_includes CONFIGURE_DEPENDS shaders/*.glsl)
function(weir_shader name source)
  set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.spirv)
  add_custom_command(OUTPUT ${words}
    COMMAND ${GLSLC} --target-env=vulkan1.2 -Werror -mfmt=num ${ARGN} -o ${words}
            ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${source}
    DEPENDS shaders/${source} ${shader_includes})
  set(shader_words ${shader_words} ${words} PARENT_SCOPE)
  set(shader_cases "${shader_cases}    case Shader::${name}: {
      static constexpr uint32_t kWords[]{
#include \"${name}.spirv\"
      };
      return kWords;
    }
" PARENT_SCOPE)
endfunction()

foreach(name rows attention store_block_keys score_blocks pick_blocks route delta_inputs delta_recurrence count_lanes)
  weir_shader(${name} ${name}.comp)
endforeach()
foreach(rows few many)
  weir_shader(float_${rows} product_${rows}.comp -DFLOAT_WEIGHTS)
  weir_shader(integer_${rows} product_${rows}.comp)
  weir_shader(dot_${rows} product_${rows}.comp -DDOT_INSTRUCTION)
endforeach()
set(shader_code ${CMAKE_CURRENT_BINARY_DIR}/shader_code.cpp)
configure_file(shader_code.cpp.in ${shader_code} @ONLY)

weir_layer(vulkan PUBLIC weir_compute PRIVATE PkgConfig::xxhash spdlog::spdlog ${CMAKE_DL_LIBS})
target_sources(weir_vulkan PRIVATE ${shader_code} ${shader_words})
set_source_files_properties(volk.cpp ${shader_code} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
