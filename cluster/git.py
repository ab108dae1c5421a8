from reproof.core.git import Git as Git
from reproof.core.git import GitError as GitError
