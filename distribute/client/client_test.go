package client

import (
	"strings"
	"testing"
)

func TestNoWorkIsRefusedBeforeAnyWorkerStarts(t *testing.T) {
	if _, err := Launch[int](t.Context(), Cluster{}, nil); err == nil || !strings.Contains(err.Error(), "not nil") {
		t.Errorf("got %v", err)
	}
}
