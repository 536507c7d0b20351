name: mtest
decommission:
  hooks:
    post_remove:
      command: [sh, -c, 'echo poweroff | nc -w 60 "$CKED_NODE_ADDRESS" 7000 | grep ok']
reboot:
  reboot_command: [sh, -c, 'echo reboot | nc -w 60 "$0" 7000 | grep ok']
  boot_check_command: [sh, -c, 'echo | nc -w 60 "$0" 7000 && echo true']
