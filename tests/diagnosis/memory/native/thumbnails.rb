require "leaky"

# Planted, in leaky.c.
module Thumbnails
  def self.request(_number)
    Leaky.render(4000) # leaks
  end
end
