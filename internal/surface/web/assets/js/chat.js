// A conversation, and its composer.

import "./chat/composer.js";
import "./chat/log.js";
