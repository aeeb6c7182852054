weir_test(chat SOURCES calls_test.cpp chat_format_test.cpp constraints_test.cpp prompts_test.cpp reply_test.cpp stop_matcher_test.cpp turns_test.cpp LINK spdlog::spdlog rapidcheck)
target_compile_definitions(chat_test PRIVATE WEIR_MINIATURES="${PROJECT_SOURCE_DIR}/../shared/miniatures")
target_compile_definitions(chat_test PRIVATE WEIR_TEMPLATES="${PROJECT_SOURCE_DIR}/../shared/templates")
