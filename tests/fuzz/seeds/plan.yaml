version: 1
fleet: "5f3a"
epoch: 12
moves:
  - from: "main"
    to: "s1"
    tenants:
      - "42"  # 1.2GB
      - "caf\xc3\xa9"
  - {from: s1, to: s2, tenants: [7, 8]}
