apiVersion: v2
name: cked
description: Retires, reboots and repairs the nodes of a running cluster without hurting what runs on them
type: application
version: 0.1.0
keywords: [drain, node, decommission, maintenance, reboot]
