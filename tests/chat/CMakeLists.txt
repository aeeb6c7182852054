weir_test(chat SOURCES chat_format_test.cpp reply_test.cpp stop_matcher_test.cpp turns_test.cpp LINK rapidcheck)
target_compile_definitions(chat_test PRIVATE WEIR_MINIATURES="${PROJECT_SOURCE_DIR}/../shared/miniatures")
