image: registry.example.com/web:2.4.0
budget: 10m
installgateImage: localhost/installgate:0.3.0
