package tool

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const traverseOnly = unix.O_RDONLY

func (folder) createUnnamed(uint32) (f *os.File, link func(to folder, name string) error, err error) {
	return nil, nil, errors.ErrUnsupported
}
