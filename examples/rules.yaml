rules:
  - name: plausible-amount
    keep: {field: amount, range: ">=1&<=500"}
  - name: blocked-network
    drop: {field: ip, in_network: [203.0.113.0/24, 10.0.0.0/8]}
  - name: watchlist
    drop: {field: name, fuzzy: John Smith, threshold: 0.8}
