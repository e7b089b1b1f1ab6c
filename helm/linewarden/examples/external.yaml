# Redis with TLS and an S3 service of your own. Make the four Secrets first.
queue:
  externalSecret: plant-queue

ledger:
  externalSecret: plant-ledger

archive:
  bucket: inspection
  external:
    url: https://s3.plant.example
    secret: plant-s3

trustedCaSecret: plant-ca

networkPolicy:
  egress:
    - to: [{ipBlock: {cidr: 10.20.0.0/24}}]
      ports: [{port: 443}, {port: 6379}]
