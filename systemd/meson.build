install_data('bulkhead.service', 'bulkhead@.service', install_dir: 'lib/systemd/system')
install_data('bulkhead.sysusers', rename: 'bulkhead.conf', install_dir: 'lib/sysusers.d')
