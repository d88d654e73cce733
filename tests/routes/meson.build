executable('reading_driver', 'reading_driver.c', dependencies: [server, driver_main])
