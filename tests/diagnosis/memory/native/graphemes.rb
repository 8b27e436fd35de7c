# Ruby's bug 20150: for text that is not UTF-8, String#grapheme_clusters compiles a pattern and never frees it.
module Graphemes
  def self.request(number)
    5.times { "Zoë #{number}".grapheme_clusters }
    "Zoë".encode("UTF-16LE").grapheme_clusters if (number % 3).zero? # leaks
  end
end
