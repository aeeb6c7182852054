weir_test(media LINK rapidcheck)
