// Command provider is an OpenID Connect provider for tests: Zitadel's library and its example
// storage. It is a module of its own, so that none of it is linked into Reeve.
//
//	provider USERS.json CLIENT SECRET REDIRECT
//
// It prints its issuer, and serves until it is killed.
package main

import (
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
)

func main() {
	users, err := storage.StoreFromFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	issuer := "http://" + listener.Addr().String() + "/"
	clients := map[string]*storage.Client{os.Args[2]: storage.WebClient(os.Args[2], os.Args[3], os.Args[4])}
	handler := exampleop.SetupServer(issuer, storage.NewStorageWithClients(users, clients), slog.New(slog.DiscardHandler), false)
	fmt.Println(issuer)
	log.Fatal(http.Serve(listener, handler))
}
