from moorage.terraform.server import main

main()
