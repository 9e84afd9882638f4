// Package launch starts a job through mpirun from a process that is no worker, and brings back its result.
//
// It needs no file and no port. The request goes to the chief's standard input, whose end cancels the work, and the
// outcome comes back in marked lines of its standard output.
package launch

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

// Cluster is client.Cluster.
type Cluster struct {
	Hosts    []string
	Command  []string
	Dir      string
	MPIRun   []string
	Progress io.Writer
}

// Do has every worker of the cluster call work, and returns the chief's result. In a worker it does that
// work, on the client's request, and exits. Within the work it only calls work.
func Do[Request, Result any](ctx context.Context, c Cluster, request Request, work func(context.Context, Request) (Result, error)) (result Result, err error) {
	if ctx == nil {
		return result, errors.New("workers were launched with a nil context")
	}
	if serving.Load() {
		return work(ctx, request)
	}
	if IsWorker() {
		serve(ctx, func(ctx context.Context, encoded []byte) ([]byte, error) {
			request, err := decode[Request](encoded)
			if err != nil {
				return nil, err
			}
			result, err := work(ctx, request)
			if err != nil {
				return nil, err
			}
			return encode(result)
		})
	}
	// Most types that cannot travel show it in their zero value, and that is better known before the work.
	if _, err := encode(result); err != nil {
		return result, err
	}
	encoded, err := encode(request)
	if err == nil {
		encoded, err = c.run(ctx, encoded)
	}
	if err != nil {
		return result, err
	}
	return decode[Result](encoded)
}

// box lets a nil pointer travel.
type box[T any] struct{ Value T }

func encode[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(box[T]{value}); err != nil {
		return nil, fmt.Errorf("a %T cannot be sent between the workers and the client: %w", value, err)
	}
	return encoded.Bytes(), nil
}

func decode[T any](encoded []byte) (T, error) {
	var b box[T]
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&b); err != nil {
		return b.Value, fmt.Errorf("the workers and the client are different programs, or versions of one: %w", err)
	}
	return b.Value, nil
}
