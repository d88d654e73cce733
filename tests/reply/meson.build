executable('reply_driver', 'driver.c', dependencies: [runtime, driver_main])
