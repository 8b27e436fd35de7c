module Transcript
  TEXT = +""
end
step { |number| Transcript::TEXT << "line #{number} " * 40 }
