package op

import (
	"net/http"
)

// A Delivery is a webhook's request, which anyone may have sent.
type Delivery struct {
	// Name is that of what it is for.
	Name   string
	Header http.Header
	Body   []byte
}

// Received is the answer to a delivery, which is on disk by then.
type Received struct {
	// Status is accepted, duplicate or ignored.
	Status string `json:"status"`
}
