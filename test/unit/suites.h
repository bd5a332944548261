/* Every suite. SUITE(name) stands for `void name_suite(SRunner *runner)`. */
SUITE(log)
SUITE(commons)
SUITE(rcache)
SUITE(monitor)
