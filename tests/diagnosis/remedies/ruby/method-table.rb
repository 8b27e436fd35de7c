class Finder; end
step { |number| Finder.class_eval("def by_#{number} = [#{number}, 'found']", __FILE__, __LINE__) }
