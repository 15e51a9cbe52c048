package sandbox

import "errors"

func act([]string) error { return errors.ErrUnsupported }
