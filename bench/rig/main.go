// Command rig serves internal/rig on loopback, and prints its base URL first.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/tidemark-run/tidemark/internal/rig"
)

func main() {
	var options rig.Options
	port := flag.Int("port", 0, "port on 127.0.0.1; 0 picks a free one")
	flag.IntVar(&options.Capacity, "capacity", 0, "model requests served at once, the rest queue in order; 0 is unlimited")
	flag.BoolVar(&options.Bodies, "bodies", false, "keep each model request's body in /log")
	flag.Parse()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, rig.New(options)))
}
