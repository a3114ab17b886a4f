"""The engine for scikit-learn's trees and forests."""
