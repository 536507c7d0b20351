name: mtest
decommission:
  hooks:
    post_remove:
      command: [sh, -c, 'echo poweroff | nc -w 60 "$CKED_NODE_ADDRESS" 7000 | grep ok']
reboot:
  reboot_command: [sh, -c, 'echo reboot | nc -w 60 "$0" 7000 | grep ok']
  boot_check_command: [sh, -c, 'echo | nc -w 60 "$0" 7000 && echo true']
procedures:
  upgrade:
    command:
      - sh
      - -ec
      - |
        wget -q -O - "http://10.69.0.1/upgrade/$CKED_NODE_NAME/$CKED_PARAM_VERSION"
        echo reboot | nc -w 60 "$CKED_NODE_ADDRESS" 7000 | grep ok
    reboots: true
    check: [sh, -c, 'echo | nc -w 60 "$CKED_NODE_ADDRESS" 7000']
