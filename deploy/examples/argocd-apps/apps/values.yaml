# The parent Application sets both.
repository: https://git.example.com/shop.git
commit: main
