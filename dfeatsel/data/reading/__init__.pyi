from .files import read_table as read_table
from .options import ReadOptions as ReadOptions
