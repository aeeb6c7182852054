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
  set(shader_names "${shader_names}    case Shader::${name}: return \"${name}\";\n" PARENT_SCOPE)
endfunction()

foreach(name rows attention store_block_keys score_blocks pick_blocks route delta_inputs delta_recurrence candidates
        count_lanes float_few float_many)
  weir_shader(${name} ${name}.comp)
endforeach()
foreach(rows few many)
  weir_shader(integer_${rows} integer_${rows}.comp)
  weir_shader(dot_${rows} integer_${rows}.comp -DDOT_INSTRUCTION)
endforeach()
weir_shader(integer_probes probes.comp)
weir_shader(dot_probes probes.comp -DDOT_INSTRUCTION)

execute_process(COMMAND ${GLSLC} --target-env=vulkan1.2 -DCOOPERATIVE_MATRICES -o ${CMAKE_CURRENT_BINARY_DIR}/trial.spirv
                        ${CMAKE_CURRENT_SOURCE_DIR}/shaders/probes.comp
  RESULT_VARIABLE lacks_matrices ERROR_QUIET)
if(lacks_matrices)
  message(NOTICE "${GLSLC} knows no cooperative matrices, so a GPU will read prompts more slowly. See docs/gpu.md.")
else()
  weir_shader(matrix_many integer_many.comp -DCOOPERATIVE_MATRICES)
  weir_shader(matrix_probes probes.comp -DCOOPERATIVE_MATRICES)
endif()
set(shader_code ${CMAKE_CURRENT_BINARY_DIR}/shader_code.cpp)
configure_file(shader_code.cpp.in ${shader_code} @ONLY)

weir_layer(vulkan PUBLIC weir_compute PRIVATE PkgConfig::xxhash spdlog::spdlog ${CMAKE_DL_LIBS})
target_sources(weir_vulkan PRIVATE ${shader_code} ${shader_words})
set_source_files_properties(volk.cpp ${shader_code} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
