module lastcall/tests/apps/server

go 1.26
