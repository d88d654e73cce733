executable('hub_driver', 'hub_driver.c', dependencies: runtime)
