package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/ops/console"
)

func Example() {
	app, stop := apptest.Run(context.Background(), apptest.Work(apptest.Finish))
	defer stop()

	handler, err := console.New(app, console.Loopback())
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/ops/", handler)

	server := httptest.NewServer(mux)
	defer server.Close()
	response, err := http.Post(server.URL+"/ops/api/v1/instructions", "application/json",
		strings.NewReader(`{"action":"stop","processor":"Work","reason":"the gateway is down"}`))
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	statuses, _ := app.Statuses(context.Background())
	fmt.Println(response.Status, statuses[1].State, statuses[1].StoppedBy.By)
	// Output: 200 OK stopped localhost
}

func ExampleAuthorizer() {
	app, stop := apptest.Run(context.Background(), apptest.Work(apptest.Finish))
	defer stop()

	// Only a proxy that signs people in, and sets these headers, can reach this server.
	handler, err := console.New(app, func(r *http.Request) (console.Permit, error) {
		user := r.Header.Get("X-User")
		if user == "" {
			return console.Permit{}, errors.New("sign in first")
		}
		return console.Permit{Who: user, MayOperate: r.Header.Get("X-Role") == "on-call"}, nil
	})
	if err != nil {
		panic(err)
	}

	request, response := httptest.NewRequest(http.MethodPost, "/api/v1/instructions", nil), httptest.NewRecorder()
	request.Header.Set("X-User", "support-3")
	handler.ServeHTTP(response, request)
	fmt.Print(response.Body)
	// Output: {"code":"forbidden","error":"you may read, but not operate"}
}
