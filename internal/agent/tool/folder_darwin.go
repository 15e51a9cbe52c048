package tool

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const traverseOnly = unix.O_RDONLY

func (folder) createUnnamed() (f *os.File, link func(name string) error, err error) {
	return nil, nil, errors.ErrUnsupported
}
