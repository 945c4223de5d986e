module lastcall/bench/peer

go 1.26
