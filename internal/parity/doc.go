// Package parity holds only a test, which replays cases that were recorded from Keras by
// tools/parity/record.py and packed by tools/parity/pack.py.
package parity
