executable('template_driver', 'driver.c', dependencies: [runtime, driver_main])
